/* Prints the CPU nanoseconds that a malloc and its free take, in the fastest of many short stretches. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	STRETCHES = 400,
	PAIRS = 250000,
	KEPT = 64
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void)
{
	static void *volatile kept[KEPT];
	double fastest = 1e18;

	for (int stretch = 0; stretch < STRETCHES; stretch++) {
		double start = now();

		for (int i = 0; i < PAIRS; i++) {
			free(kept[i % KEPT]);
			kept[i % KEPT] = malloc(16 + i % 7 * 16);
		}

		double taken = now() - start;

		fastest = taken < fastest ? taken : fastest;
	}
	printf("%.2f\n", fastest / PAIRS);
	return 0;
}
