/* Takes turns with COUNT threads, each of which works as long as it does. Prints its part of the CPU time. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long microseconds;

static long cpu_time(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *work(void *unused)
{
	for (long end = cpu_time(CLOCK_THREAD_CPUTIME_ID) + microseconds;
	     cpu_time(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 2000; i++)
			;
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	microseconds = strtol(argv[2], NULL, 10);
	for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
			return 1;
		work(NULL);
	}
	printf("%f\n", 100.0 * (double)cpu_time(CLOCK_THREAD_CPUTIME_ID) /
			       (double)cpu_time(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
