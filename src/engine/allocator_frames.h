/*
 * The functions between a program and malloc that only pass the request on: C++'s operator new, and the
 * entries of Rust's allocator. The stack of an allocation starts at their caller.
 */
#pragma once

#include "engine/stack.h"

/*
 * Drops such frames from the inner end, but never the last native one there. The first address then lies
 * within a call instruction.
 */
MUST_USE struct error *allocator_frames_drop(struct worker *worker, struct stack *stack);
