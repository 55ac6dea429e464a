#include "record/counters/keeper.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
	LARGEST_READ = 16384 /* the kernel's own limit for a group */
};

struct order {
	unsigned long request; /* 0 for a read */
	int fd, argument;
};

struct answer {
	int64_t result; /* or an errno negated */
	char bytes[LARGEST_READ];
};

/* Other threads may have held locks at the fork, so this makes only system calls. */
static _Noreturn void serve(int socket, const u32_vector *fds, rlim_t limit)
{
	struct order order;
	struct answer answer;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (size_t fd = 0, next = 0; fd < limit; fd++) {
		if (next < fds->count && fds->items[next] == fd)
			next++;
		else if ((int)fd != socket)
			close((int)fd);
	}
	while (recv(socket, &order, sizeof(order), 0) == sizeof(order)) {
		ssize_t result = order.request ? ioctl(order.fd, order.request, order.argument)
					       : read(order.fd, answer.bytes, order.argument);

		answer.result = result < 0 ? -errno : result;
		send(socket, &answer, sizeof(answer.result) + (result > 0 && !order.request ? result : 0), 0);
	}
	_exit(0);
}

static int compare_fds(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

struct error *keeper_start(struct keeper *keeper, u32_vector *fds)
{
	struct rlimit limit;
	int ends[2];

	vector_sort(fds, compare_fds);
	if (getrlimit(RLIMIT_NOFILE, &limit) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_with_cure(error_system(errno, "cannot hold the events of so many threads"),
				       "raise `ulimit -n`");
	*keeper = (struct keeper){ fork(), ends[0] };
	if (!keeper->pid)
		serve(ends[1], fds, limit.rlim_cur);

	int errnum = errno;

	close(ends[1]);
	if (keeper->pid > 0)
		return NULL;
	close(ends[0]);
	return error_with_cure(error_system(errnum, "cannot hold the events of so many threads"),
			       "raise `ulimit -n`");
}

static ssize_t ask(const struct keeper *keeper, struct order order, void *bytes)
{
	struct answer answer;

	if (TEMP_FAILURE_RETRY(send(keeper->socket, &order, sizeof(order), MSG_NOSIGNAL)) < 0 ||
	    TEMP_FAILURE_RETRY(recv(keeper->socket, &answer, sizeof(answer), 0)) <= 0)
		answer.result = -ECHILD;
	if (answer.result < 0) {
		errno = (int)-answer.result;
		return -1;
	}
	if (bytes)
		memcpy(bytes, answer.bytes, answer.result);
	return answer.result;
}

int keeper_ioctl(const struct keeper *keeper, int fd, unsigned long request, int argument)
{
	return (int)ask(keeper, (struct order){ request, fd, argument }, NULL);
}

ssize_t keeper_read(const struct keeper *keeper, int fd, void *bytes, size_t size)
{
	return ask(keeper, (struct order){ 0, fd, (int)min_u64(size, LARGEST_READ) }, bytes);
}

void keeper_stop(struct keeper *keeper)
{
	file_close(&keeper->socket);
	TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
}
