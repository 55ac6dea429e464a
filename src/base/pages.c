#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

void pages_advise_huge(void *bytes, size_t size)
{
	if (size < HUGE_PAGE_SIZE)
		return;

	/* The pages at both ends are included: advice for a part would split a mapping, and realloc() would
	 * copy it. */
	size_t before = (uintptr_t)bytes % getpagesize();

	madvise((char *)bytes - before, before + size, MADV_HUGEPAGE);
}
