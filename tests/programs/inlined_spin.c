/* Spends its time in spin(), which is inlined into work(), which main() calls. */
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

__attribute__((noipa)) static void work(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		spin(); /* the inlined call */
}

int main(void)
{
	work(); /* the real call */
	return 0;
}
