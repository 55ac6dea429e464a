/* Code with one of each thing that annotate names. The tests find lines by the words in their comments. */
#include <stdlib.h>

#include "cpu_time.h"

volatile unsigned long table[64];

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value)
{
	return value * 6364136223846793005UL / (value | 3); /* the hot line */
}

static inline __attribute__((always_inline)) unsigned long step(unsigned long value)
{
	return scramble(value) + 1; /* calls scramble */
}

__attribute__((noinline)) void never_runs(void)
{
	table[0] = 0;
}

__attribute__((noinline)) unsigned long work(unsigned long value)
{
	for (unsigned i = 0; i < 100000; i++)
		value += step(value ^ i); /* calls step */
	table[2] = value;
	if (value == 1)
		never_runs();
	if (value == 2)
		abort();
	return value + (unsigned long)getenv("ANNOTATED");
}

extern __typeof__(work) work_alias __attribute__((alias("work"), weak));

int main(void)
{
	unsigned long value = 7;

	while (cpu_microseconds() < 300000)
		value = work(value);
	return 0;
}
