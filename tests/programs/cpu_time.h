/* Work measured in the thread's CPU time, so that a program's profile is the same on a loaded machine. */
#pragma once

#include <time.h>

/* Long enough that reading the clock is a small part, and short against a slice of milliseconds. */
enum {
	STEPS_BETWEEN_CLOCKS = 100000
};

static inline long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Defines `void name(long milliseconds)`, which spends that long in its own code. */
#define SPINNER(name)                                                              \
	__attribute__((noinline)) void name(long milliseconds)                     \
	{                                                                          \
		long end = cpu_microseconds() + 1000 * milliseconds;               \
                                                                                   \
		/* The name in the loop keeps two spinners from being merged. */   \
		while (cpu_microseconds() < end)                                   \
			for (long step = 0; step < STEPS_BETWEEN_CLOCKS; step++)   \
				__asm__ volatile("" : : "r"(step), "r"(__func__)); \
	}
