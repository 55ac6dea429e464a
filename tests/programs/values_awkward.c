/* Functions that compilers describe wrongly, or whose entry is not only reached by calls. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

struct two {
	long a, b;
};

struct three {
	long a, b, c;
};

static volatile long sink, zero;

KEPT static void touch(void *place)
{
	__asm__ volatile("" ::"r"(place) : "memory");
}

KEPT void overwrites_pair(struct two pair)
{
	(void)pair;
	for (int i = 0; i < 20; i++)
		__asm__ volatile("mov $999, %%edi; mov $999, %%esi" ::: "rdi", "rsi");
}

KEPT void reads_half(struct two half, struct three unread)
{
	(void)unread;
	sink = half.b;
}

KEPT static void loses_constant(__int128 constant, long kept)
{
	touch(&constant);
	sink = kept;
}

KEPT void splits_wide(long a, long b, long c, long d, long e, __int128 wide)
{
	sink = a + b + c + d + e + (long)wide;
}

KEPT void realigned(long size)
{
	_Alignas(64) char line[64];

	touch(line);
	for (int i = 0; i < 3; i++)
		sink = size;
}

KEPT void realigned_and_growing(long size)
{
	_Alignas(64) char line[64];

	touch(line);
	touch(alloca(16 + zero));
	for (int i = 0; i < 3; i++)
		sink = size;
}

/* LLVM describes the flag as some bits of its register. */
KEPT void flagged(_Bool flag)
{
	for (int i = 0; i < 10 + zero; i++)
		sink = flag;
}

KEPT void counts_down(volatile long *place, long left)
{
#pragma GCC unroll 1 /* or GCC 14 puts code before the loop */
	do
		*place = left;
	while (--left);
}

/* The child's SIGCHLD is ignored, so the wait must run out. */
static void wait_past_a_child(void)
{
	struct epoll_event event;

	if (!fork()) {
		usleep(20000);
		_exit(0);
	}
	printf("epoll_wait gave %d\n", epoll_wait(epoll_create1(0), &event, 1, 150));
}

int main(int argc, char **argv)
{
	if (argc < 2)
		wait_past_a_child();
	for (long left = argc < 2 ? 1 : strtol(argv[1], NULL, 10); left; left--) {
		overwrites_pair((struct two){ 1 + zero, 2 + zero });
		reads_half((struct two){ 3 + zero, 4 + zero }, (struct three){ 5 + zero, 6, 7 });
		loses_constant(8, 9 + zero);
		splits_wide(1, 1, 1, 1, 1, 10 + zero);
		realigned(11 + zero);
		realigned_and_growing(12 + zero);
		flagged(!zero);
		counts_down(&sink, 5 + zero);
	}
	return 0;
}
