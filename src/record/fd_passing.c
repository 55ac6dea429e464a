#include "record/fd_passing.h"

#include <sys/socket.h>

union rights {
	struct cmsghdr header;
	char scratch[CMSG_SPACE(sizeof(int))];
};

static struct msghdr message_of(struct iovec *data, union rights *rights)
{
	return (struct msghdr){
		.msg_iov = data, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = sizeof(*rights)
	};
}

bool fd_passing_send(int socket_fd, int fd)
{
	union rights rights = { .scratch = { 0 } };
	struct iovec data = { &(char){ 0 }, 1 };
	struct msghdr message = message_of(&data, &rights);

	rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(rights.scratch + CMSG_LEN(0), &fd, sizeof(fd));
	return sendmsg(socket_fd, &message, MSG_NOSIGNAL) == 1;
}

int fd_passing_receive(int socket_fd)
{
	union rights rights = { .scratch = { 0 } };
	struct iovec data = { &(char){ 0 }, 1 };
	struct msghdr message = message_of(&data, &rights);
	int fd = -1;

	if (recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == 1 &&
	    rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, rights.scratch + CMSG_LEN(0), sizeof(fd));
	return fd;
}
