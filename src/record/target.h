/*
 * The command under the profiler. It is forked first and waits on a socket while its events are opened, so
 * it is never stopped by a signal, and if sonde dies meanwhile it just exits.
 */
#pragma once

#include <sys/types.h>

#include "record/signals.h"

/* Starts out zeroed. */
struct target {
	char *const *command;
	const struct signals *signals;
	pid_t pid;
	int gate; /* the socket, while `waiting` */
	bool waiting; /* forked, but not yet running the command */
	bool ended;
	int wait_status; /* once `ended` */
};

MUST_USE struct error *target_prepare(struct target *target, char *const *command, bool stdout_to_stderr,
				      const struct signals *signals);

/* Lets it exec, and returns once that has worked or failed. */
MUST_USE struct error *target_start(struct target *target);

/* Does not wait. */
bool target_has_ended(struct target *target);

/*
 * Asks a command that still runs to end, and waits a few seconds at most; one that refuses is left running.
 * `request` is why. Accepts a target in any state.
 */
void target_end(struct target *target, struct stop_request request);
