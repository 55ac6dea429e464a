/*
 * Makes a billion cheap calls, seven in ten with the size 64, and writes the seconds taken to the named file.
 */
#include <stdio.h>
#include <time.h>

static volatile long total;

__attribute__((noipa)) static void submit(int size)
{
	total += size;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	FILE *file = argc == 2 ? fopen(argv[1], "w") : NULL;
	double start = now();

	if (!file) {
		fputs("usage: calls FILE\n", stderr);
		return 2;
	}
	for (long i = 0; i < 1000000000; i++)
		submit(i % 10 < 7 ? 64 : -1);
	fprintf(file, "%f\n", now() - start);
	return fclose(file) != 0;
}
