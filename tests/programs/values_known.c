/* Calls with known shares of known values: `values_known SCENE COUNT`. Every call of a scene costs
 * the same. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define INLINED static inline __attribute__((always_inline))
#define USE(value) __asm__ volatile("" : : "r"(value))

enum mode {
	SLOW = -1,
	FAST = 5
};

volatile long sink;
volatile int rounds = 40;
int table[8];

KEPT void nothing(void)
{
	sink++;
}

/* A leaf, whose frame lies below the stack pointer when it is not optimised. */
KEPT void leaf(int size, enum mode mode, unsigned char level, bool flag, int *where)
{
	for (int i = 0; i < rounds; i++)
		sink += size + mode + level + flag + (where != NULL);
}

KEPT void branch(long size, short step)
{
	for (int i = 0; i < rounds / 4; i++) {
		nothing();
		sink += size * step;
	}
}

/* Short, so that many samples fall in the prologue and the epilogue. */
KEPT int brief(int size, long a, long b, long c, long d, long e, int seventh)
{
	nothing();
	USE(a + b + c + d + e);
	return size + seventh;
}

INLINED void inner(int size)
{
	for (int i = 0; i < rounds; i++)
		sink += size;
}

KEPT void outer(int size)
{
	inner(size + 1000);
	nothing();
}

/* Its argument is dead, and its register is overwritten. */
KEPT void forgetful(long size)
{
	USE(size);
	for (int i = 0; i < rounds; i++) {
#ifdef __x86_64__
		__asm__ volatile("mov $999, %%edi" : : : "rdi");
#endif
		sink++;
	}
}

KEPT void countdown(int left)
{
	while (left > 0) {
		sink += left;
		left -= 1 + (sink < 0);
		nothing();
	}
}

KEPT void ping(long size);

KEPT void pong(long size)
{
	ping(size + 1);
}

/* The call site says 1, but by the time that it works it has been entered again with 2. */
KEPT void ping(long size)
{
	if (size == 1) {
		pong(size);
		return;
	}
	for (int i = 0; i < rounds; i++) {
#ifdef __x86_64__
		__asm__ volatile("mov $999, %%edi" : : : "rdi");
#endif
		sink++;
	}
}

KEPT void phased(int kind, int cost)
{
	for (int i = 0; i < cost; i++)
		sink += kind;
}

/*
 * Seven blocks in each ten, so that branches are predicted equally well for both values. Their order keeps
 * changing, or a timer could fall in step with them.
 */
INLINED bool is_common(long call)
{
	return (call / 50 + ((unsigned)(call / 500) * 2654435761U >> 16)) % 10 < 7;
}

/* `skipped` masks the rounds that call only the two loops. */
static void shares(long count, long skipped)
{
	for (long i = 0; i < count; i++) {
		bool common = is_common(i);
		int size = common ? 64 : -1;

		leaf(size, common ? FAST : SLOW, 200, common, common ? &table[2] : NULL);
		outer(size);
		if (i & skipped)
			continue;
		branch(size, -3);
		for (int j = 0; j < 8; j++)
			sink += brief(size, 1, 2, 3, 4, 5, size * 2);
	}
}

KEPT void common_caller(void)
{
	forgetful(64);
	sink++;
}

KEPT void rare_caller(void)
{
	forgetful(-1);
	sink++;
}

static void callers(long count)
{
	for (long i = 0; i < count; i++) {
		if (is_common(i))
			common_caller();
		else
			rare_caller();
		ping(1);
		countdown(10);
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void phases(long count)
{
	double start = now();

	for (long i = 0; i < count * 9; i++)
		phased(1, 0);

	double middle = now();

	for (long i = 0; i < count; i++)
		phased(2, 100);
	printf("cheap %f slow %f\n", middle - start, now() - middle);
}

static void mixed(long milliseconds)
{
	for (double end = now() + (double)milliseconds / 1000; now() < end;)
		for (int i = 0; i < 10000; i++)
			phased(i % 10 < 7 ? 64 : -1, 1);
}

static void scattered(long count)
{
	for (long i = 0; i < count; i++)
		phased(i % 4 ? (int)i : -7, 0);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long count = strtol(argv[2], NULL, 10);

	if (!strcmp(argv[1], "shares"))
		shares(count, 0);
	else if (!strcmp(argv[1], "loops"))
		shares(count, 7);
	else if (!strcmp(argv[1], "callers"))
		callers(count);
	else if (!strcmp(argv[1], "phases"))
		phases(count);
	else if (!strcmp(argv[1], "mixed"))
		mixed(count);
	else
		scattered(count);
	puts("done");
	return 0;
}
