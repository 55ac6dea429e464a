/*
 * The noise of the events of --heap. Bytes do not follow the machine's speed, so there is no drift, and each
 * sample has a weight of its own. One that stands for w bytes with a block of s adds w(w - s) to the
 * variance, which is nothing for a block that is always tracked. That is the variance of Poisson sampling,
 * which the library's strata only lower. Repeated runs add what the program itself varies by.
 */
#pragma once

#include "analysis/diff/comparison.h"
#include "engine/engine.h"

/* Appends the size of each sample's block, if the recording has any. The engine must keep the heap. */
MUST_USE struct error *block_sizes_add(u64_vector *sizes, struct engine *engine,
				       const struct profile *profile);

/* Turns the `squares` of each stack's course into its variance. Unless each sample has a size, they stay, as
 * an upper bound. */
void bytes_find_variances(const u64_vector *sizes, const struct stack_list *list, struct course *courses);

/* As noise_judge(), but a side may be empty. */
void bytes_judge(struct comparison *comparison);
