/* Works for 50 ms of CPU time below a frame of 12 KB. */
#include <time.h>

static __attribute__((noinline)) void fill(volatile char *bytes, int size)
{
	for (int round = 0; round < 100; round++)
		for (int i = 0; i < size; i++)
			bytes[i] = (char)(i + round);
}

static __attribute__((noinline)) void work(void)
{
	volatile char bytes[12 << 10];

	while (clock() < CLOCKS_PER_SEC / 20)
		fill(bytes, sizeof(bytes));
}

int main(void)
{
	work();
	return 0;
}
