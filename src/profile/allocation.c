#include "profile/allocation.h"

#include "base/text.h"

static bool are_alike(const struct allocating_frame *a, const struct allocating_frame *b)
{
	return a->line == b->line && a->function_start == b->function_start &&
	       !text_compare(a->symbol, b->symbol) && !text_compare(a->file, b->file) &&
	       !text_compare(a->object, b->object);
}

uint32_t allocations_common_depth(const struct allocation *a, const struct allocation *b, uint32_t max)
{
	uint32_t depth = 0;

	if (!a || !b)
		return 0;
	max = min_u64(max, min_u64(a->depth, b->depth));
	if (a->frames == b->frames)
		return max;
	while (depth < max && are_alike(&a->frames[depth], &b->frames[depth]))
		depth++;
	return depth;
}
