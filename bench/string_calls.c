/*
 * Makes a billion cheap calls that spoil their string at once, and writes the seconds taken to the named
 * file.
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
	double start = now();

	if (!file) {
		fputs("usage: calls FILE\n", stderr);
		return 2;
	}
	for (long i = 0; i < 1000000000; i++) {
		path[1] = i % 10 < 7 ? 'a' : 'b';
		route(path);
	}
	fprintf(file, "%f\n", now() - start);
	return fclose(file) != 0;
}
