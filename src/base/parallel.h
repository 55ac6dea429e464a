/* Fork and join over numbered tasks. The calling thread is worker 0. */
#pragma once

#include <pthread.h>

#include "base/error.h"

enum {
	PARALLEL_MAX_JOBS = 256
};

/* `worker` is below `jobs`, and no two calls with the same one run at once. */
typedef struct error *parallel_task(void *context, unsigned worker, size_t index);

/*
 * Runs `task` for each index below `count`, handing them out in rising order to at most `jobs` threads.
 * An error stops the handing out; that of the lowest index is returned. If threads cannot be started,
 * fewer do the work.
 */
MUST_USE struct error *parallel_for(unsigned jobs, size_t count, parallel_task *task, void *context);

/* The processors that this process may use, up to the number beyond which more do not pay. */
unsigned parallel_default_jobs(void);

/* pthread_create() for a thread that is to take no signal. */
MUST_USE int parallel_start_deaf(pthread_t *thread, void *(*run)(void *), void *argument);

/*
 * Threads that stay, for work that comes in thousands of short rounds. Waking an idle processor can take
 * longer than a round, so they keep looking out for a while before they sleep.
 */
struct parallel_team;

MUST_USE struct error *parallel_team_create(unsigned jobs, struct parallel_team **team);

/* Like parallel_for(). One thread at a time. */
MUST_USE struct error *parallel_team_run(struct parallel_team *team, size_t count, parallel_task *task,
					 void *context);

/*
 * Between these two, the tasks of a round run one at a time, in the order of their indexes. If one task calls
 * them, each must call both once, even one that fails, or the later ones wait for ever.
 */
void parallel_team_await_turn(struct parallel_team *team, size_t index);
void parallel_team_end_turn(struct parallel_team *team);

/* Accepts NULL. */
void parallel_team_destroy(struct parallel_team *team);
