/*
 * A library whose function NAME spins under a frame of FRAME_SIZE bytes. Two builds have their instructions
 * at the same offsets, but different rules for them. With EARLY it spins while ld.so is starting the program.
 */
#include "cpu_time.h"

#ifndef NAME
#define NAME first
#define FRAME_SIZE 200
#endif

static SPINNER(leaf);

static __attribute__((noinline)) void NAME(void)
{
	volatile char padding[FRAME_SIZE];

	padding[0] = 1;
	leaf(100);
	padding[1] = padding[0];
}

#ifdef EARLY
__attribute__((constructor))
#endif
void enter(void)
{
	NAME();
	__asm__ volatile("");
}
