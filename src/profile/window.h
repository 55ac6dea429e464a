/*
 * The last few seconds of a recording that is being made, as a profile.
 *
 *	dropped | slice | slice | slice |
 *	        +------- window --------+
 *
 * Each slice is a profile of its own, and the window borrows the entries of all. So counts are true counts,
 * and what an old slice held is freed with it.
 */
#pragma once

#include "profile/profile.h"

struct profile_slice {
	struct profile profile;
	uint64_t duration;
};

/* Zeroed, it is empty and ready. */
struct profile_window {
	VECTOR(struct profile_slice) slices; /* the oldest first */
	struct profile profile;
	uint64_t duration;
};

/*
 * Takes over `slice`, which lasted `duration`, and leaves it zeroed. The window then has the fewest slices
 * that last about `wanted`, and at least one.
 */
MUST_USE struct error *profile_window_slide(struct profile_window *window, struct profile *slice,
					    uint64_t duration, uint64_t wanted);

void profile_window_free(struct profile_window *window);
