/*
 * The command under the profiler. It is forked first and waits on a socket while its events are opened, so
 * it is never stopped by a signal, and if sonde dies meanwhile it just exits.
 *
 * A target also knows when monitoring is over, and for that it needs no command.
 */
#pragma once

#include <sys/types.h>

#include "record/target/scope.h"
#include "record/target/signals.h"

/* The struct starts out zeroed. */
struct target {
	char *const *environment; /* may be set before target_prepare(); by default sonde's own */
	char *const *command; /* or NULL */
	const struct scope *scope;
	uint64_t deadline; /* on CLOCK_MONOTONIC, or 0 */
	uint64_t next_check; /* at whether the scope has ended */
	const struct signals *signals;
	pid_t pid;
	int gate; /* the socket, while `waiting` */
	bool waiting; /* forked, but not yet running the command */
	bool ended;
	bool outlasted; /* it still ran when monitoring was over, though no signal had asked to stop */
	int wait_status; /* once `ended` */
	uint64_t user_time, system_time; /* likewise; in nanoseconds, with the children that it waited for */

	/* While the command is traced, this collects its status and sets `ended`. Otherwise it is NULL. */
	void (*reap)(void *context);
	void *reap_context;
};

MUST_USE struct error *target_prepare(struct target *target, char *const *command, const struct scope *scope,
				      bool stdout_to_stderr, const struct signals *signals);

/* Lets the command call exec, and returns once that has worked or failed. */
MUST_USE struct error *target_start(struct target *target);

/* Does not wait. */
bool target_has_ended(struct target *target);

/*
 * Returns whether the deadline has passed, or the tasks that sonde attached to are gone. The check is cheap.
 */
bool target_is_over(struct target *target);

/* Shortens a wait in milliseconds, which may be -1, so that target_is_over() is asked in time. */
int target_limit_wait(const struct target *target, int wait);

/* Waits until the command ends, monitoring is over, or a signal asks to stop. */
void target_wait(struct target *target);

/*
 * Asks a command that still runs to end, and waits a few seconds at most; one that refuses is left running.
 * `request` is why. Accepts a target in any state.
 */
void target_end(struct target *target, struct stop_request request);

/* All members are 0 without a command, or if sonde ended the command because its time was up. */
struct target_ending {
	pid_t left_running; /* the command, if it would not end; or 0 */
	int exit_code; /* the command's, if `signal` is 0 */
	int signal; /* that killed the command, or else that ended a recording which it outlived */
};

/* Call this after target_end(), with the same `request`. */
struct target_ending target_ending(const struct target *target, struct stop_request request);
