/*
 * Makes a billion cheap calls that spoil their string at once. Writes to the named file the seconds taken,
 * and how many of those went to batches of calls that took over 10 us.
 */
#include <stdio.h>
#include <time.h>

__attribute__((noipa)) static const char *route(char *path)
{
	const char *handler = path[1] == 'a' ? "index" : "search";

	path[1] = '#';
	return handler;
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
	char path[] = "/a";
	double start = now(), last = start, paused = 0;

	if (!file) {
		fputs("usage: calls FILE\n", stderr);
		return 2;
	}
	for (long batch = 0; batch < 1000000; batch++) {
		for (int i = 0; i < 1000; i++) {
			path[1] = i % 10 < 7 ? 'a' : 'b';
			route(path);
		}

		double took = now() - last;

		paused += took > 1e-5 ? took : 0;
		last += took;
	}
	fprintf(file, "%f %f\n", last - start, paused);
	return fclose(file) != 0;
}
