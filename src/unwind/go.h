/*
 * Go's frames, from the table that its runtime uses, which survives stripping.
 *
 * A goroutine moves to its thread's own stack to call C, the vdso or much of the runtime, and no table says
 * where its callers are then. The sample holds a copy of the current stack alone. But the frame pointer still
 * leads to the goroutine's stack, and the kernel has followed it, so the walk goes on along the kernel's
 * chain.
 */
#pragma once

#include "unwind/walk.h"

/* Fills in a zeroed rule, which has room for every register. Leaves it alone unless the code is Go's. */
MUST_USE struct error *go_draft_rule(const struct rule_request *request, struct frame_rule *rule);

/* Steps out of a frame whose rule is a RULE_GO. */
enum unwind_end go_step(struct walk *walk, const struct frame_rule *rule);

/*
 * A function without a frame record is not in the chain. Its caller owns the next record, so that is
 * missing too. Call this after moving on from such a function to the return address in that record: if a
 * direct call precedes it, its target becomes the walk's `inferred` frame.
 */
void go_infer_caller(struct walk *walk);

/* Once a walk has failed at `last`, on the stack of C code that called back into Go: goes on in the Go code
 * that had called C. */
bool go_resume_after_callback(struct walk *walk, const struct frame_rule *last);
