/*
 * A nameless function goes by its address, which means nothing in another build. So it is compared only where
 * all runs have one build of its object. Elsewhere an object's nameless functions count as one.
 */
#pragma once

#include "analysis/diff/sides.h"

/* Takes `function` from the frames that cannot be matched. `sides` is from frame_sides_find(). */
MUST_USE struct error *nameless_merge_unmatched(const struct profile *profile, const uint8_t *sides);
