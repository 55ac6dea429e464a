/* Where a block of the heap was allocated, as plain data. */
#pragma once

#include "base/common.h"

/* A function or an inlined call. Has no padding. Each text may be NULL. */
struct allocating_frame {
	const char *symbol, *object, *file, *language;
	uint64_t function_start; /* of a function without a symbol; else 0 */
	uint32_t line;
	uint32_t is_inlined;
};

/* Has no padding. */
struct allocation {
	const char *site; /* the innermost calls of the user's own, in words */
	const struct allocating_frame *frames; /* innermost first, without the allocator's own */
	uint32_t depth;
	uint32_t number; /* within one recording, in the order of their first accesses */
};

/* The number of innermost frames, up to `max`, that are alike in both. Either may be NULL. */
uint32_t allocations_common_depth(const struct allocation *a, const struct allocation *b, uint32_t max);
