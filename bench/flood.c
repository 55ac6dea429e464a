/*
 * Loads that fill a recorder's ring buffers.
 *
 *	flood processes N	N short processes, eight at a time, each of which calls exec
 *	flood threads N		N threads that start together and work for 2 ms each
 *	flood spin N		a thread on every core works for N ms, 40 calls deep
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	PROCESSES_AT_A_TIME = 8,
	DEPTH = 40
};

static pthread_barrier_t start;
static long milliseconds;

static long used_milliseconds(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

__attribute__((noinline)) static long descend(int depth)
{
	volatile long sum = 0;

	if (depth)
		return descend(depth - 1) + sum;
	while (used_milliseconds() < milliseconds)
		for (int i = 0; i < 20000; i++)
			sum += i;
	return sum;
}

static void *work(void *unused)
{
	pthread_barrier_wait(&start);
	descend(DEPTH);
	return unused;
}

static void run_threads(long count, long milliseconds_each)
{
	pthread_t *threads = calloc(count, sizeof(*threads));

	milliseconds = milliseconds_each;
	if (!threads || pthread_barrier_init(&start, NULL, count))
		errx(1, "cannot prepare %ld threads", count);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, NULL))
			errx(1, "cannot start thread %ld", i);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void run_processes(long count)
{
	for (long i = 0; i < count; i++) {
		if (i >= PROCESSES_AT_A_TIME)
			wait(NULL);

		pid_t child = fork();

		if (!child)
			execl("/bin/true", "true", NULL);
		if (child <= 0)
			err(1, "cannot start process %ld", i);
	}
	while (wait(NULL) > 0)
		continue;
}

int main(int argc, char **argv)
{
	long number = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (number > 0 && !strcmp(argv[1], "processes"))
		run_processes(number);
	else if (number > 0 && !strcmp(argv[1], "threads"))
		run_threads(number, 2);
	else if (number > 0 && !strcmp(argv[1], "spin"))
		run_threads(sysconf(_SC_NPROCESSORS_ONLN), number);
	else
		errx(2, "usage: flood processes|threads|spin NUMBER");
	return 0;
}
