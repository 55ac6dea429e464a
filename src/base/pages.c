#include "base/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	HUGE_PAGE_SIZE = 2 << 20,
	HUGE_HEAP_SIZE = 256 << 20, /* only what is touched takes memory */
	/* A larger block gets a mapping of its own, where it grows without being copied. */
	LARGEST_IN_HEAP = 4 << 20,
	USUAL_TOP_PAD = 128 << 10
};

/* The pages at both ends are included: advice for a part would split a mapping, which could then not grow. */
static void advise(char *bytes, size_t size)
{
	size_t before = (uintptr_t)bytes % getpagesize();

	madvise(bytes - before, before + size, MADV_HUGEPAGE);
}

void pages_advise_huge(void *bytes, size_t size)
{
	if (size >= HUGE_PAGE_SIZE)
		advise(bytes, malloc_usable_size(bytes));
}

static bool is_limited(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) || limit.rlim_cur != RLIM_INFINITY;
}

void pages_use_huge_heap(void)
{
#ifdef __GLIBC__
	static bool done;
	char *start = sbrk(0);

	/* Under a limit, room that the heap holds in reserve could be missed elsewhere. */
	if (done || is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
		return;
	done = true;
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
	mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_SIZE);
	mallopt(M_TOP_PAD, HUGE_HEAP_SIZE);

	void *volatile spur = malloc(HUGE_PAGE_SIZE);

	mallopt(M_TOP_PAD, USUAL_TOP_PAD);
	advise(start, (char *)sbrk(0) - start);
	free(spur);
#endif
}
