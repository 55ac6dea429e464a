#include "record/target/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"

static int block_into_descriptor(const sigset_t *set)
{
	pthread_sigmask(SIG_BLOCK, set, NULL);
	return signalfd(-1, set, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct error *signals_catch(struct signals *signals)
{
	struct sigaction hangup;
	sigset_t stop, child;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	/* nohup is obeyed. An ignored SIGINT is not: scripts stop their background recordings with it. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&stop, SIGHUP);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);

	/* An ignored SIGCHLD would discard the command's status, and SIGXFSZ would kill in mid-write. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &signals->earlier_child);
	sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = SIG_IGN }, &signals->earlier_file_size);
	pthread_sigmask(SIG_BLOCK, NULL, &signals->earlier_mask);
	signals->caught = true;
	signals->stop_fd = block_into_descriptor(&stop);
	signals->child_fd = block_into_descriptor(&child);
	if (signals->stop_fd < 0 || signals->child_fd < 0)
		return error_system(errno, "cannot catch signals");
	return NULL;
}

static struct stop_request take(int fd)
{
	struct stop_request request = { 0 };
	struct signalfd_siginfo info;

	while (read(fd, &info, sizeof(info)) == sizeof(info))
		request = (struct stop_request){ (int)info.ssi_signo, info.ssi_code == SI_KERNEL };
	return request;
}

struct stop_request signals_take_stop(const struct signals *signals)
{
	return take(signals->stop_fd);
}

void signals_take_child(const struct signals *signals)
{
	take(signals->child_fd);
}

void signals_restore(const struct signals *signals)
{
	sigaction(SIGCHLD, &signals->earlier_child, NULL);
	sigaction(SIGXFSZ, &signals->earlier_file_size, NULL);
	pthread_sigmask(SIG_SETMASK, &signals->earlier_mask, NULL);
}

void signals_release(struct signals *signals)
{
	if (!signals->caught)
		return;
	take(signals->stop_fd);
	signals_restore(signals);
	file_close(&signals->stop_fd);
	file_close(&signals->child_fd);
	signals->caught = false;
}
