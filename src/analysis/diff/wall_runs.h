/*
 * Reads recordings of --wall for a comparison. Every thread's time adds up to its life, so an idle pool grows
 * with any slowdown and with its own size. What counts is therefore the time on or for a CPU, the waits for a
 * held lock or the disk, and the waits on the critical path. Other waits are idle, and leave the profile
 * together with the wait for a CPU after them.
 *
 * Without wakers the path misses a worker's waits. Then a wait counts too unless some thread ended in it, as
 * one of a pool or a timer does. A run that a clock ended has no path.
 */
#pragma once

#include "engine/collector.h"
#include "format/wall.h"

/* The states, with the timers apart, which hardly vary from run to run. */
enum time_part {
	PART_RUNNING,
	PART_RUNNABLE,
	PART_SLEEPING,
	PART_BLOCKED,
	PART_UNKNOWN,
	PART_COUNT
};

static inline enum time_part time_part_in(enum thread_state state)
{
	static const enum time_part parts[THREAD_STATE_COUNT] = { PART_UNKNOWN, PART_RUNNING, PART_RUNNABLE,
								  PART_BLOCKED };

	return parts[state];
}

/* Of the whole run, whatever the filters on threads and code say. */
struct wall_run {
	double path[PART_COUNT]; /* which adds up to its elapsed time */
	double idle;
	bool has_ended; /* the command ran to its end */
	bool has_wakers;
};

struct wall_runs {
	bool counts_idle;
	bool names_callers; /* a wait goes to the innermost function outside the system's libraries */
	VECTOR(struct wall_run) all; /* none unless the first recording is of --wall */
};

/* For a struct profile_maker, whose context is the runs. The engine keeps states. */
MUST_USE struct error *wall_runs_collect(void *runs, struct engine *engine,
					 const struct collect_options *options, struct profile *profile);

/* For an entry of wall-time in such a profile. */
enum time_part time_part_of(const struct profile *profile, const struct profile_entry *entry);
