#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"

enum {
	MAX_DEFAULT_JOBS = 16
};

#define MAX_SPIN_TIME (MILLISECOND / 2)
#define SLOW_YIELD MILLISECOND
#define CROWDED_SPELL (50 * MILLISECOND)

struct member {
	struct thread_pool *pool;
	pthread_t thread;
	unsigned number;
	struct error *error;
	size_t failed_index;
};

struct thread_pool {
	parallel_task *task;
	void *context;
	size_t count;
	bool is_last_round;
	atomic_size_t next;

	/* Counters that threads wait for. */
	atomic_size_t rounds, finished, turns;
	pthread_mutex_t lock;
	pthread_cond_t counted;
	_Atomic uint64_t crowded_until;

	unsigned jobs, started; /* both with the calling thread */
	struct member members[PARALLEL_MAX_JOBS];
};

static void count_up(struct thread_pool *pool, atomic_size_t *counter)
{
	pthread_mutex_lock(&pool->lock);
	atomic_fetch_add(counter, 1);
	pthread_cond_broadcast(&pool->counted);
	pthread_mutex_unlock(&pool->lock);
}

/*
 * Waits a little without sleeping. Where other programs want the CPU, each yield gives away a whole
 * time slice and sleeping is quicker, so a slow yield turns spinning off for a while.
 */
static bool spin_until(struct thread_pool *pool, atomic_size_t *counter, size_t wanted)
{
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (uint64_t now = start; atomic_load(counter) < wanted;) {
		uint64_t before = now;

		if (now - start > MAX_SPIN_TIME || now < atomic_load(&pool->crowded_until))
			return false;
		sched_yield();
		now = clock_now(CLOCK_MONOTONIC);
		if (now - before > SLOW_YIELD)
			atomic_store(&pool->crowded_until, now + CROWDED_SPELL);
	}
	return true;
}

static void await_count(struct thread_pool *pool, atomic_size_t *counter, size_t wanted)
{
	if (spin_until(pool, counter, wanted))
		return;
	pthread_mutex_lock(&pool->lock);
	while (atomic_load(counter) < wanted)
		pthread_cond_wait(&pool->counted, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

static void work(struct member *member)
{
	struct thread_pool *pool = member->pool;

	member->error = NULL;
	for (size_t index; (index = atomic_fetch_add(&pool->next, 1)) < pool->count;) {
		member->error = pool->task(pool->context, member->number, index);
		if (member->error) {
			member->failed_index = index;
			atomic_store(&pool->next, pool->count);
			break;
		}
	}
}

static void *serve(void *argument)
{
	struct member *member = argument;
	struct thread_pool *pool = member->pool;

	for (size_t round = 1;; round++) {
		await_count(pool, &pool->rounds, round);

		bool is_last = pool->is_last_round;

		work(member);
		count_up(pool, &pool->finished);
		if (is_last)
			return NULL;
	}
}

static void prepare(struct thread_pool *pool, unsigned jobs)
{
	*pool = (struct thread_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
				      .counted = PTHREAD_COND_INITIALIZER,
				      .jobs = min_u64(jobs, PARALLEL_MAX_JOBS),
				      .started = 1 };
	pool->members[0].pool = pool;
}

static void start_threads(struct thread_pool *pool)
{
	for (; pool->started < pool->jobs; pool->started++) {
		struct member *member = &pool->members[pool->started];

		*member = (struct member){ .pool = pool, .number = pool->started };
		if (pthread_create(&member->thread, NULL, serve, member))
			break;
	}
}

static struct error *take_first_error(struct thread_pool *pool)
{
	struct member *first = &pool->members[0];

	for (unsigned i = 1; i < pool->started; i++) {
		struct member *member = &pool->members[i];

		if (member->error && (!first->error || member->failed_index < first->failed_index)) {
			error_destroy(first->error);
			first = member;
		} else {
			error_destroy(member->error);
		}
	}
	return first->error;
}

struct error *thread_pool_run(struct thread_pool *pool, size_t count, parallel_task *task, void *context)
{
	pool->task = task;
	pool->context = context;
	pool->count = count;
	pool->next = pool->finished = pool->turns = 0;
	count_up(pool, &pool->rounds);
	if (pool->rounds == 1)
		start_threads(pool);
	work(&pool->members[0]);
	await_count(pool, &pool->finished, pool->started - 1);
	for (unsigned i = 1; pool->is_last_round && i < pool->started; i++)
		pthread_join(pool->members[i].thread, NULL);
	return take_first_error(pool);
}

struct error *parallel_for(unsigned jobs, size_t count, parallel_task *task, void *context)
{
	struct thread_pool pool;

	prepare(&pool, min_u64(jobs, count));
	pool.is_last_round = true;
	return thread_pool_run(&pool, count, task, context);
}

struct error *thread_pool_create(unsigned jobs, struct thread_pool **pool)
{
	*pool = malloc(sizeof(**pool));
	TRY_ALLOC(*pool);
	prepare(*pool, jobs);
	return NULL;
}

void thread_pool_await_turn(struct thread_pool *pool, size_t index)
{
	await_count(pool, &pool->turns, index);
}

void thread_pool_end_turn(struct thread_pool *pool)
{
	count_up(pool, &pool->turns);
}

void thread_pool_destroy(struct thread_pool *pool)
{
	if (pool && pool->rounds) {
		pool->is_last_round = true;
		error_destroy(thread_pool_run(pool, 0, NULL, NULL));
	}
	free(pool);
}

unsigned parallel_default_jobs(void)
{
	cpu_set_t allowed;

	/* The call fails on machines with more CPUs than the set can hold. */
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return MAX_DEFAULT_JOBS;
	return min_u64(CPU_COUNT(&allowed), MAX_DEFAULT_JOBS);
}

int thread_start_signals_blocked(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, earlier;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &earlier);

	int errnum = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	return errnum;
}
