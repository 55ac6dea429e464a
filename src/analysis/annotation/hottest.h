/* The functions to annotate when none is named. */
#pragma once

#include "analysis/annotation/search.h"

/*
 * For each event the hottest function, and up to nine more that have 1%. A sample with managed frames counts
 * for the innermost function of the user's own, and one in a runtime's own code for none, unless that leaves
 * nothing. The profile is that of the engine's recording alone.
 */
MUST_USE struct error *function_choice_hottest(struct function_choice *choice, const struct engine *engine,
					       const struct profile *profile, const struct where *where,
					       const sampled_functions *functions);
