#include "helpers/unit.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/parallel.h"

enum {
	JOBS = 4,
	MAX_TASKS = 40,
	/* Long enough for the other threads to stop looking out, and fall asleep. */
	NAP_MICROSECONDS = 3000
};

/* The linker sends the library's calls here, so that a test can refuse threads. */
static int threads_allowed = PARALLEL_MAX_JOBS, threads_started;
int real_create(pthread_t *, const pthread_attr_t *, void *(*)(void *),
		void *) __asm__("__real_pthread_create");
int rationed_create(pthread_t *, const pthread_attr_t *, void *(*)(void *),
		    void *) __asm__("__wrap_pthread_create");

int rationed_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
	if (threads_started >= threads_allowed)
		return EAGAIN;
	threads_started++;
	return real_create(thread, attributes, run, argument);
}

static struct thread_pool *pool_with(int threads)
{
	struct thread_pool *pool;

	threads_started = 0;
	threads_allowed = threads;
	assert_ok(thread_pool_create(JOBS, &pool));
	return pool;
}

static struct error *fail_from_seven(void *context, unsigned worker, size_t index)
{
	(void)worker;
	((bool *)context)[index] = true;
	return index >= 7 ? error_new(ERROR_FORMAT, "task %zu.", index) : NULL;
}

TEST(parallel_for_returns_the_first_error)
{
	bool done[100] = { 0 };

	assert_fails(parallel_for(4, ARRAY_SIZE(done), fail_from_seven, done), "task 7.");
	for (int i = 0; i < 7; i++)
		assert_true(done[i]);
}

/* Only the turns guard `order`, so ThreadSanitizer judges them too. */
struct round {
	struct thread_pool *pool;
	size_t first_failure, napper;
	size_t order[MAX_TASKS], count;
	atomic_bool is_busy[JOBS];
};

static struct error *take_turn(void *context, unsigned worker, size_t index)
{
	struct round *round = context;
	bool is_alone = worker < JOBS && !atomic_exchange(&round->is_busy[worker], true);

	if (index == round->napper)
		usleep(NAP_MICROSECONDS);
	thread_pool_await_turn(round->pool, index);
	round->order[round->count++] = index;
	thread_pool_end_turn(round->pool);
	if (!is_alone)
		return error_new(ERROR_FORMAT, "worker %u is out of range, or runs twice", worker);
	/* The later failures come first. */
	if (index == round->first_failure)
		usleep(NAP_MICROSECONDS);
	atomic_store(&round->is_busy[worker], false);
	return index >= round->first_failure ? error_new(ERROR_FORMAT, "task %zu.", index) : NULL;
}

static void assert_in_order(const struct round *round)
{
	for (size_t i = 0; i < round->count; i++)
		assert_int_equal(round->order[i], i);
}

static void run_round(struct thread_pool *pool, size_t count, size_t napper)
{
	struct round round = { pool, SIZE_MAX, napper };

	assert_ok(thread_pool_run(pool, count, take_turn, &round));
	assert_int_equal(round.count, count);
	assert_in_order(&round);
}

TEST(each_round_runs_its_tasks_once_and_in_turn)
{
	struct thread_pool *pool = pool_with(JOBS);

	for (size_t number = 0; number < 200; number++) {
		run_round(pool, number % MAX_TASKS, number % 16 == 5 ? 0 : SIZE_MAX);
		if (number % 64 == 0)
			usleep(NAP_MICROSECONDS);
	}
	thread_pool_destroy(pool);
	assert_int_equal(threads_started, JOBS - 1);
}

TEST(an_error_ends_its_round_and_leaves_nobody_waiting)
{
	struct thread_pool *pool = pool_with(JOBS);

	for (int repeat = 0; repeat < 5; repeat++) {
		struct round round = { pool, .first_failure = 7, .napper = 7 };

		assert_fails(thread_pool_run(pool, MAX_TASKS, take_turn, &round), "task 7.");
		assert_in_range(round.count, 8, 7 + JOBS);
		assert_in_order(&round);
		run_round(pool, MAX_TASKS, SIZE_MAX);
	}
	thread_pool_destroy(pool);
}

TEST(fewer_do_the_work_when_threads_are_refused)
{
	for (int threads = 0; threads < JOBS - 1; threads++) {
		struct thread_pool *pool = pool_with(threads);

		run_round(pool, MAX_TASKS, 0);
		run_round(pool, MAX_TASKS, SIZE_MAX);
		thread_pool_destroy(pool);
		assert_int_equal(threads_started, threads);
	}
}

TEST(an_unused_pool_starts_no_thread)
{
	thread_pool_destroy(pool_with(JOBS));
	thread_pool_destroy(NULL);
	assert_int_equal(threads_started, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parallel_for_returns_the_first_error),
		cmocka_unit_test(each_round_runs_its_tasks_once_and_in_turn),
		cmocka_unit_test(an_error_ends_its_round_and_leaves_nobody_waiting),
		cmocka_unit_test(fewer_do_the_work_when_threads_are_refused),
		cmocka_unit_test(an_unused_pool_starts_no_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
