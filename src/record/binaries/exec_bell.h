/*
 * Wakes the recorder when the target starts a program, so that the file is read even if it runs for a few
 * milliseconds and is rebuilt at once. The main rings wake nobody until they are half full.
 *
 * It is an idle event for each CPU, with a page that is overwritten and never read. It is best effort.
 */
#pragma once

#include "record/counters/counters.h"

struct bell_ring {
	int fd;
	void *pages;
};

/* Zeroed, it is closed. */
struct exec_bell {
	VECTOR(struct bell_ring) rings;
	int fd; /* readable once it has rung, if there are rings */
};

/* Call it after the main rings are mapped, since it draws on the same locked memory. */
void exec_bell_open(struct exec_bell *bell, const struct scope *scope, pid_t command, const u32_vector *cpus);

/* For poll(); -1 if the bell could not be set up. */
static inline int exec_bell_fd(const struct exec_bell *bell)
{
	return bell->rings.count ? bell->fd : -1;
}

/* After it has rung. */
void exec_bell_reset(const struct exec_bell *bell);

void exec_bell_close(struct exec_bell *bell);
