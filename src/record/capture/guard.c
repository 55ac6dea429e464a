#include "record/capture/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "record/fd_passing.h"

static bool arm(int end, pid_t pid)
{
	return !fcntl(end, F_SETSIG, SIGCONT) && !fcntl(end, F_SETOWN, pid) && !fcntl(end, F_SETFL, O_ASYNC);
}

int guard_open(pid_t pid)
{
	int sockets[2] = { -1, -1 }, ends[2] = { -1, -1 };
	bool is_armed = !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) &&
			!pipe2(ends, O_CLOEXEC) && fd_passing_send(sockets[1], ends[0]) &&
			fd_passing_send(sockets[1], ends[1]) && arm(ends[0], pid) && arm(ends[1], pid);
	int errnum = errno;

	file_close(&ends[0]);
	file_close(&ends[1]);
	file_close(&sockets[1]);
	if (is_armed)
		return sockets[0];
	guard_dismiss(sockets[0]);
	errno = errnum;
	return -1;
}

void guard_dismiss(int guard)
{
	int ends[] = { fd_passing_receive(guard), fd_passing_receive(guard) };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (ends[i] >= 0)
			fcntl(ends[i], F_SETFL, 0);
	file_close(&ends[0]);
	file_close(&ends[1]);
	file_close(&guard);
}
