/*
 * A thousand threads on a few CPUs need more descriptors than some hard limits allow. The limit holds for
 * each process, so a child process takes over a batch of descriptors, and reads or controls them on request.
 * It ends when sonde closes its socket or dies.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct fd_holder {
	pid_t pid;
	int socket;
};

/* The holder process has `fds` under the same numbers, and the caller may close them. Sorts `fds`. */
MUST_USE struct error *fd_holder_start(struct fd_holder *holder, u32_vector *fds);

/* These work like ioctl() with a number for its argument, and like read(). */
int fd_holder_ioctl(const struct fd_holder *holder, int fd, unsigned long request, int argument);
ssize_t fd_holder_read(const struct fd_holder *holder, int fd, void *bytes, size_t size);

void fd_holder_stop(struct fd_holder *holder);
