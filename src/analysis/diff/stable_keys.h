/*
 * The cells about code, without what differs from one build or run to the next. A function goes by
 * stable_name() and its kind of code, a source file by its name without directories, and the JIT code of all
 * processes is one object.
 */
#pragma once

#include "analysis/stacks/admitted.h"

/*
 * Starts `keys` with the code columns of `sort`, by which `admitted` is grouped too. Sets `by_step` to the
 * key of each of the grouping's steps.
 */
MUST_USE struct error *stable_keys_build(struct keys *keys, const struct admitted *admitted,
					 const struct column_list *sort, u32_vector *by_step);
