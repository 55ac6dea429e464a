/*
 * With PEBS or IBS, a sample's address is the hardware's, and its callchain starts where the interrupt came,
 * some instructions later. An LBR call stack starts at the entry of the current function. So the first frame
 * of either is no caller: it is mostly the sampled frame at another instant, and now and then a function that
 * was called or returned to in between.
 */
#pragma once

#include "engine/stack.h"

/* Makes the frame at `index` that of `address`, and keeps of the others those that are its callers. */
MUST_USE struct error *skid_fit_leaf(struct worker *worker, const struct viewpoint *from, uint64_t address,
				     uint32_t index, struct stack *stack);

/* Likewise for a whole stack and the address of its sample. */
MUST_USE struct error *skid_fit_stack(struct worker *worker, const struct sample *sample,
				      const struct viewpoint *from, struct stack *stack);
