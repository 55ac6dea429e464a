/*
 * Makes one stack of a sample's native frames and the managed ones of format/managed.h.
 *
 * Where the sample has a copy of the stack, each native frame has a stack pointer, and segments go by their
 * addresses. Otherwise they go to the interpreter's loops in turn, or replace the generated code.
 */
#pragma once

#include "engine/stack.h"

/*
 * `stack` has the frames in the kernel. With `unwinds` this unwinds the native frames of user space, and
 * `chain` is the user part of the callchain. Otherwise `stack` has those frames too.
 */
MUST_USE struct error *managed_stack_merge(struct worker *worker, const struct sample *sample,
					   const struct viewpoint *user, bool unwinds, struct words chain,
					   struct stack *stack);

/* For a sample that is marked as unverified, and whose native stack is built. */
void managed_stack_doubt(struct worker *worker, struct stack *stack);
