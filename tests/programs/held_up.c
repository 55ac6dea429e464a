/*
 * Programs that one thing holds up, beside others that do not matter. The first argument names the program,
 * and the second is the percentage of the cause that is left. Each line of output is a name and nanoseconds.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define MILLISECOND 1000000LL

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_wakes = PTHREAD_COND_INITIALIZER;
static volatile int sink, is_over;
static long long percent, slept;

static long long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(long long time)
{
	for (long long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + time;
	     read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 20000; i++)
			sink++;
}

static pthread_t start(void *(*function)(void *), const char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, (void *)name))
		abort();
	return thread;
}

KEEP static void *idling(void *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_mutex_lock(&pool_lock);
	while (!is_over)
		pthread_cond_wait(&pool_wakes, &pool_lock);
	pthread_mutex_unlock(&pool_lock);
	return NULL;
}

KEEP static void *standing_by(void *name)
{
	pthread_setname_np(pthread_self(), name);
	while (!is_over)
		burn(MILLISECOND / 10);
	return NULL;
}

KEEP static void sleeping_with_lock(void)
{
	slept -= read_clock(CLOCK_MONOTONIC);
	usleep(50000 * percent / 100);
	slept += read_clock(CLOCK_MONOTONIC);
}

static pthread_barrier_t is_held, is_taken;

enum {
	ROUNDS = 8
};

KEEP static void *holding(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&table_lock);
		pthread_barrier_wait(&is_held);
		sleeping_with_lock();
		pthread_mutex_unlock(&table_lock);
		pthread_barrier_wait(&is_taken);
	}
	return NULL;
}

KEEP static void waiting_for_lock(void)
{
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	sink++;
}

KEEP static void *waiting(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (int i = 0; i < ROUNDS; i++) {
		pthread_barrier_wait(&is_held);
		waiting_for_lock();
		pthread_barrier_wait(&is_taken);
	}
	return NULL;
}

static void run_lock(void)
{
	pthread_barrier_init(&is_held, NULL, 2);
	pthread_barrier_init(&is_taken, NULL, 2);

	pthread_t others[] = { start(idling, "idle"), start(idling, "idle"), start(idling, "idle"),
			       start(standing_by, "bystander"), start(holding, "holder") };

	pthread_join(start(waiting, "waiter"), NULL);
	pthread_mutex_lock(&pool_lock);
	is_over = 1;
	pthread_cond_broadcast(&pool_wakes);
	pthread_mutex_unlock(&pool_lock);
	for (size_t i = 0; i < sizeof(others) / sizeof(*others); i++)
		pthread_join(others[i], NULL);
	printf("sleeping_with_lock %lld\n", slept);
}

#define WORK(name)                            \
	KEEP static void name(long long time) \
	{                                     \
		burn(time);                   \
	}

WORK(producing)
WORK(slow_stage)
WORK(consuming)
WORK(chain_step)
WORK(side_job)
WORK(serial_phase)
WORK(parallel_phase)

/* The items are large, so that a fast stage fills its pipe. */
static void run_stage(void (*work)(long long), long long time, int reads, int writes)
{
	static char item[16384];

	for (int i = 0; reads ? fread(item, sizeof(item), 1, stdin) == 1 : i < 80; i++) {
		work(time);
		if (writes && write(STDOUT_FILENO, item, sizeof(item)) != sizeof(item))
			abort();
	}
}

static void *work_in_parallel(void *name)
{
	parallel_phase(150 * MILLISECOND);
	return name;
}

static void run_phases(void)
{
	serial_phase(150 * MILLISECOND);

	pthread_t other = start(work_in_parallel, NULL);

	work_in_parallel(NULL);
	pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
	const char *name = argv[1];

	percent = argc > 2 ? strtol(argv[2], NULL, 10) : 100;
	if (!strcmp(name, "lock"))
		run_lock();
	else if (!strcmp(name, "produce"))
		run_stage(producing, MILLISECOND / 4, 0, 1);
	else if (!strcmp(name, "slow"))
		run_stage(slow_stage, 5 * MILLISECOND * percent / 100, 1, 1);
	else if (!strcmp(name, "consume"))
		run_stage(consuming, MILLISECOND / 4, 1, 0);
	else if (!strcmp(name, "step"))
		chain_step(150 * MILLISECOND * percent / 100);
	else if (!strcmp(name, "side"))
		side_job(20 * MILLISECOND);
	else if (!strcmp(name, "phases"))
		run_phases();
	else
		return 2;
	return 0;
}
