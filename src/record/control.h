/* The descriptors of perf's --control, through which another program steers a recording or a count. */
#pragma once

#include "base/error.h"

enum {
	CONTROL_MAX_LINE = 256
};

struct control {
	int fd, ack_fd; /* the second may be -1 */
	bool owns_fds, has_ended;
	size_t size;
	char text[CONTROL_MAX_LINE]; /* what was read and is not yet taken */
};

/* Takes "fifo:PATH[,PATH]" or "fd:N[,N]". `control` needs control_close() even after an error. */
MUST_USE struct error *control_open(struct control *control, const char *description);

/* Gives the next command, if one has come. It never waits. */
bool control_next(struct control *control, char command[CONTROL_MAX_LINE + 1]);

/* Never waits either: a reader that has left the pipe full gets no more. */
void control_acknowledge(const struct control *control);

void control_close(struct control *control);
