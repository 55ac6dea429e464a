/*
 * A nameless function goes by its address, which means nothing in another build. So it is compared only where
 * all runs have one build of its object. Elsewhere an object's nameless functions count as one.
 */
#pragma once

#include "profile/profile.h"

/*
 * Takes `function` from the frames that cannot be matched. The first `runs_before` recordings are one side.
 */
MUST_USE struct error *nameless_merge_unmatched(const struct profile *profile, uint32_t runs_before);
