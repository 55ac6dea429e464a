/*
 * Wakes the recorder when the target starts a program, so that the file is read even if it runs for a few
 * milliseconds and is rebuilt at once. The main ring buffers wake nobody until they are half full.
 *
 * It is an idle event for each CPU, with a page that is overwritten and never read. It is best effort.
 */
#pragma once

#include "record/counters/counters.h"

struct notifier_ring {
	int fd;
	void *pages;
};

/* A zeroed notifier is closed. */
struct exec_notifier {
	VECTOR(struct notifier_ring) rings;
	int fd; /* readable after an exec, if there are ring buffers */
	bool is_urgent; /* each exec needs a pass at once, however often the passes come anyway */
};

/* Map the main ring buffers first, since both draw on the same locked memory. An open notifier stays. */
void exec_notifier_open(struct exec_notifier *notifier, const struct scope *scope, pid_t command,
			const u32_vector *cpus);

/* Returns the descriptor to poll, or -1 if the notifier could not be set up. */
static inline int exec_notifier_fd(const struct exec_notifier *notifier)
{
	return notifier->rings.count ? notifier->fd : -1;
}

/* Makes the descriptor unreadable until the next exec. */
void exec_notifier_reset(const struct exec_notifier *notifier);

void exec_notifier_close(struct exec_notifier *notifier);
