/* Calls with known stacks and weights. `call_stacks N` has N rounds, and prints how long nest() took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noipa))

struct request {
	long id;
	unsigned length;
};

static volatile long sink;

/* Its last parameter is passed on the stack. It fails for a negative size. */
KEEP static long put(long size, const struct request *request, const char *label, long d, long e, long f,
		     long last)
{
	sink += request->id + *label + d + e + f + last;
	return size < 0 ? -1 : size / 2;
}

KEEP static void wrapper(long size, const char *label)
{
	sink += put(size, &(struct request){ 1, 7 }, label, 0, 0, 0, 3);
}

KEEP static void small(void)
{
	wrapper(10, "<img src=x>");
	wrapper(10, "<img src=x>");
	wrapper(-4, "bad");
	sink++;
}

KEEP static void large(int depth)
{
	volatile char room[100] = { 0 };

	if (depth)
		large(depth - 1);
	else
		wrapper(1000, "large");
	sink += room[0];
}

/* The function starts with its loop, so each round passes the entry. */
KEEP static void count_down(volatile int *left)
{
	do
		--*left;
	while (*left);
}

KEEP static void nest(int depth)
{
	nanosleep(&(struct timespec){ 0, 10000000 }, NULL);
	if (depth)
		nest(depth - 1);
	sink++;
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv)
{
	for (int left = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1; left > 0; left--) {
		small();
		large(30);
		count_down(&(int){ 5 });
	}

	long start = now();

	nest(2);
	printf("%ld\n", now() - start);
	return 0;
}
