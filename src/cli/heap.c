#include "cli/heap.h"

#include <malloc.h>

enum {
	/* A larger block gets a mapping of its own, where it grows without being copied. */
	MAX_SIZE_IN_HEAP = 4 << 20,
	MAX_KEPT_FREE = 256 << 20,
	GROWTH = 1 << 20
};

void heap_tune(void)
{
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, MAX_SIZE_IN_HEAP);
	mallopt(M_TRIM_THRESHOLD, MAX_KEPT_FREE);
	mallopt(M_TOP_PAD, GROWTH);
#endif
}
