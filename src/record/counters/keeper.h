/*
 * A thousand threads on a few CPUs need more descriptors than some hard limits allow. The limit holds for
 * each process, so a keeper, which is a child that does nothing else, takes over a batch and works them on
 * request. It ends when sonde closes its socket or dies.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct keeper {
	pid_t pid;
	int socket;
};

/* The keeper has `fds` under the same numbers, and the caller may close them. Sorts `fds`. */
MUST_USE struct error *keeper_start(struct keeper *keeper, u32_vector *fds);

/* Like ioctl() with a number for its argument, and like read(). */
int keeper_ioctl(const struct keeper *keeper, int fd, unsigned long request, int argument);
ssize_t keeper_read(const struct keeper *keeper, int fd, void *bytes, size_t size);

void keeper_stop(struct keeper *keeper);
