/* Passes an open descriptor to another process, over a Unix socket that keeps messages apart. */
#pragma once

#include "base/common.h"

/* Returns false if nobody is at the other end. */
MUST_USE bool fd_passing_send(int socket_fd, int fd);

/* Does not wait. Returns the descriptor, or -1. */
int fd_passing_receive(int socket_fd);
