#include "cli/heap.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/pages.h"

enum {
	HUGE_HEAP_SIZE = 256 << 20, /* only what is touched takes memory */
	/* A larger block gets a mapping of its own, where it grows without being copied. */
	LARGEST_IN_HEAP = 4 << 20,
	USUAL_TOP_PAD = 128 << 10
};

static bool is_limited(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) || limit.rlim_cur != RLIM_INFINITY;
}

void heap_use_huge_pages(void)
{
	static bool done;

	/* Under a limit, room that the heap holds in reserve could be missed elsewhere. */
	if (done || is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
		return;
	done = true;
#ifdef __GLIBC__
	char *start = sbrk(0);

	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
	mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_SIZE);
	mallopt(M_TOP_PAD, HUGE_HEAP_SIZE);

	/* It makes the heap grow by the pad. Without it, sonde is only slower. */
	void *volatile spur = malloc(HUGE_PAGE_SIZE);

	mallopt(M_TOP_PAD, USUAL_TOP_PAD);
	pages_advise_huge(start, (char *)sbrk(0) - start);
	free(spur);
#endif
}
