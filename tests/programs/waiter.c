/*
 * waiter ROUNDS MILLISECONDS: each round sleeps that long in nap(), and waits three times as long for a lock
 * in queue_up(). It prints the nanoseconds that each really took. With ROUNDS 0 it waits in linger() for
 * good.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t taken;
static long milliseconds;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static KEPT long nap(void)
{
	long start = now();

	usleep(milliseconds * 1000);
	return now() - start;
}

static KEPT long queue_up(void)
{
	long start = now();

	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return now() - start;
}

static KEPT long linger(void)
{
	return pause() + now();
}

static void *hold(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&taken);
	usleep(3 * milliseconds * 1000);
	pthread_mutex_unlock(&lock);
	return unused;
}

int main(int argc, char **argv)
{
	long napped = 0, queued = 0;
	pthread_t holder;

	if (argc != 3)
		return 2;
	milliseconds = strtol(argv[2], NULL, 10);
	if (!strtol(argv[1], NULL, 10))
		return linger() > 0;
	pthread_barrier_init(&taken, NULL, 2);
	for (long round = strtol(argv[1], NULL, 10); round; round--) {
		napped += nap();
		pthread_create(&holder, NULL, hold, NULL);
		pthread_barrier_wait(&taken);
		queued += queue_up();
		pthread_join(holder, NULL);
	}
	printf("%ld %ld\n", napped, queued);
	return 0;
}
