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
 * An error stops the handing out, and the error of the lowest index is returned. If threads cannot be
 * started, fewer do the work.
 */
MUST_USE struct error *parallel_for(unsigned jobs, size_t count, parallel_task *task, void *context);

/* The number of CPUs that this process may use, capped where more threads bring no speed. */
unsigned parallel_default_jobs(void);

/* Like pthread_create(), but the new thread has all signals blocked. */
MUST_USE int thread_start_signals_blocked(pthread_t *thread, void *(*run)(void *), void *argument);

/*
 * A thread pool, for work that comes in thousands of short rounds. Waking an idle CPU can take longer than a
 * round, so the threads spin for a while before they sleep.
 */
struct thread_pool;

MUST_USE struct error *thread_pool_create(unsigned jobs, struct thread_pool **pool);

/* Like parallel_for(). One thread at a time. */
MUST_USE struct error *thread_pool_run(struct thread_pool *pool, size_t count, parallel_task *task,
				       void *context);

/*
 * Between these two, the tasks of a round run one at a time, in the order of their indexes. If one task calls
 * them, each must call both once, even one that fails, or the later ones wait for ever.
 */
void thread_pool_await_turn(struct thread_pool *pool, size_t index);
void thread_pool_end_turn(struct thread_pool *pool);

/* Accepts NULL. */
void thread_pool_destroy(struct thread_pool *pool);
