/* What a pointer points at: nothing, a function or variable, or else a mapping. */
#pragma once

#include "analysis/value_callers.h"
#include "analysis/value_histogram.h"

/* `frame` is the sampled one. The names are kept in `names`. */
MUST_USE struct error *value_find_target(const struct value_frame *frame, uint64_t pointer,
					 struct interner *names, struct value_target *target);
