/* Times its own calls of 200 us, and one in ten of 3 ms for one path. Prints their median. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	CALLS = 200
};

struct request {
	char path[8];
	long len;
};

static long durations[CALLS];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noipa)) double serve(const struct request *r, long *duration)
{
	long start = now(), wanted = strcmp(r->path, "/slow") ? 200000 : 3000000;

	while ((*duration = now() - start) < wanted)
		continue;
	return 0.5;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(void)
{
	for (int i = 0; i < CALLS; i++) {
		struct request r = { .len = i };

		snprintf(r.path, sizeof(r.path), "%s", i % 10 ? "/fast" : "/slow");
		serve(&r, &durations[i]);
	}
	qsort(durations, CALLS, sizeof(*durations), compare);
	printf("median %ld\n", durations[(CALLS - 1) / 2]);
}
