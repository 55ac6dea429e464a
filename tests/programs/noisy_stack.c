/* Takes page faults with fresh random bytes on its stack, so that copies of it cannot be compressed. */
#include <stddef.h>
#include <sys/mman.h>
#include <sys/random.h>

enum {
	FAULTS = 16,
	STRIDE = 1 << 16
};

int main(void)
{
	char noise[60000];
	volatile char *pages =
		mmap(NULL, (size_t)FAULTS * STRIDE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < FAULTS; i++) {
		if (pages == MAP_FAILED || getrandom(noise, sizeof(noise), 0) < 0)
			return 1;
		pages[i * STRIDE] = noise[0];
	}
	return 0;
}
