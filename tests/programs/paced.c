/* A loop of 1 kHz that follows the clock. It spends a tenth of each turn in one function. */
#include <time.h>

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

__attribute__((noinline)) void tenth(void)
{
	while (now() % 1000 / 100 == 4)
		;
}

__attribute__((noinline)) void rest(void)
{
	while (now() % 1000 / 100 != 4)
		;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC * 6 / 10) {
		tenth();
		rest();
	}
	return 0;
}
