/* Spins under DEPTH large frames: by default, more stack than the kernel will copy. */
#include <stdlib.h>

#ifndef DEPTH
#define DEPTH 60
#endif

static volatile long sink;

__attribute__((noinline)) static void descend(int depth)
{
	volatile char room[2048];

	for (unsigned i = 0; i < sizeof(room); i++)
		room[i] = 1;
	if (depth)
		descend(depth - 1);
	else
		for (long i = 0; i < 100000000; i++)
			sink++;
	sink += room[depth];
#ifdef EXIT
	exit(0);
#endif
}

int main(void)
{
	descend(DEPTH);
	return 0;
}
