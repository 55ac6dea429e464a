/* On which sides of a comparison each frame was seen. */
#pragma once

#include "query/columns/task.h"

enum {
	BOTH_SIDES = 3
};

/* By frame, a bit for each side. */
typedef VECTOR(uint8_t) frame_sides;

/* The first `runs_before` recordings are side 0. */
MUST_USE static inline struct error *frame_sides_find(const struct profile *profile, uint32_t runs_before,
						      frame_sides *sides)
{
	TRY_ALLOC(vector_resize(sides, profile_frame_count(profile)));
	vector_for_each(entry, &profile->entries) {
		bool side = entry_recording(profile, entry) >= runs_before;

		for (uint32_t level = 0; level < entry->depth; level++)
			sides->items[entry->frames[level]] |= 1 << side;
	}
	return NULL;
}
