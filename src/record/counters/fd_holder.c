#include "record/counters/fd_holder.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
	MAX_READ_SIZE = 16384 /* the kernel's own limit for a group */
};

struct call {
	unsigned long request; /* 0 for a read */
	int fd, argument;
};

struct reply {
	int64_t result; /* or an errno negated */
	char bytes[MAX_READ_SIZE];
};

/* Other threads may have held locks at the fork, so this makes only system calls. */
static _Noreturn void serve(int socket, const u32_vector *fds, rlim_t limit)
{
	struct call call;
	struct reply reply;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (size_t fd = 0, next = 0; fd < limit; fd++) {
		if (next < fds->count && fds->items[next] == fd)
			next++;
		else if ((int)fd != socket)
			close((int)fd);
	}
	while (recv(socket, &call, sizeof(call), 0) == sizeof(call)) {
		ssize_t result = call.request ? ioctl(call.fd, call.request, call.argument)
					      : read(call.fd, reply.bytes, call.argument);

		reply.result = result < 0 ? -errno : result;
		send(socket, &reply, sizeof(reply.result) + (result > 0 && !call.request ? result : 0), 0);
	}
	_exit(0);
}

static int compare_fds(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

struct error *fd_holder_start(struct fd_holder *holder, u32_vector *fds)
{
	struct rlimit limit;
	int ends[2];

	vector_sort(fds, compare_fds);
	if (getrlimit(RLIMIT_NOFILE, &limit) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_with_cure(error_system(errno, "cannot hold the events of so many threads"),
				       "raise `ulimit -n`");
	*holder = (struct fd_holder){ fork(), ends[0] };
	if (!holder->pid)
		serve(ends[1], fds, limit.rlim_cur);

	int errnum = errno;

	close(ends[1]);
	if (holder->pid > 0)
		return NULL;
	close(ends[0]);
	return error_with_cure(error_system(errnum, "cannot hold the events of so many threads"),
			       "raise `ulimit -n`");
}

static ssize_t ask(const struct fd_holder *holder, struct call call, void *bytes)
{
	struct reply reply;

	if (TEMP_FAILURE_RETRY(send(holder->socket, &call, sizeof(call), MSG_NOSIGNAL)) < 0 ||
	    TEMP_FAILURE_RETRY(recv(holder->socket, &reply, sizeof(reply), 0)) <= 0)
		reply.result = -ECHILD;
	if (reply.result < 0) {
		errno = (int)-reply.result;
		return -1;
	}
	if (bytes)
		memcpy(bytes, reply.bytes, reply.result);
	return reply.result;
}

int fd_holder_ioctl(const struct fd_holder *holder, int fd, unsigned long request, int argument)
{
	return (int)ask(holder, (struct call){ request, fd, argument }, NULL);
}

ssize_t fd_holder_read(const struct fd_holder *holder, int fd, void *bytes, size_t size)
{
	return ask(holder, (struct call){ 0, fd, (int)min_u64(size, MAX_READ_SIZE) }, bytes);
}

void fd_holder_stop(struct fd_holder *holder)
{
	file_close(&holder->socket);
	TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, 0));
}
