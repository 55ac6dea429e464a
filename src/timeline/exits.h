/*
 * The exit that has ended a wait. The kernel reports no wake-up for one, so it is told from the times. These
 * are loose in three ways:
 *
 *  - An exit is recorded before the kernel frees the process's memory, closes its files and tells of it.
 *  - The end of a wait is worked out from the run delay. Only the time at which the thread ran is certain.
 *  - Many programs close their output just before they exit, and so wake its reader first.
 */
#pragma once

#include "timeline/states.h"

/* Zeroed, it is ready. */
struct exits {
	const struct thread_states *states;
	VECTOR(struct exit) all; /* in order of time */
};

MUST_USE struct error *exits_list(struct exits *exits, const struct thread_states *states);

/* The thread whose exit fits the end of the life's wait best, or NULL. */
const struct thread_life *exits_find_cause(const struct exits *exits, const struct thread_life *life,
					   const struct stretch *wait);

/* Whether the life has joined its recorded waker, and that has exited before the life ran again. */
bool wait_is_for_exit_of(const struct thread_life *waker, const struct thread_life *life,
			 const struct stretch *wait);

/* Of a process's main thread and the one that exits last. That is mostly one that the exit has killed. */
const struct thread_life *thread_that_ends_process(const struct thread_life *main,
						   const struct thread_life *last);

/* Suits CLEANUP. */
void exits_free(struct exits *exits);
