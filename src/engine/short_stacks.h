/*
 * The warnings about stacks that end early. The cure depends on the code in which they end, so each such
 * stack is counted by its reason and by the object of its outermost frame.
 */
#pragma once

#include "engine/engine.h"

/* The recorder cuts the stack copies of most timed calls down to their arguments, which is no fault. */
static inline enum unwind_end short_stacks_reason(const struct event *event, enum unwind_end end)
{
	return event->meaning == SAMPLE_IS_CALL && end == UNWIND_STACK_UNREADABLE ? UNWIND_COMPLETE : end;
}

/* Not for a stack that --max-stack has cut. */
MUST_USE struct error *short_stacks_count(struct engine *engine, enum unwind_end end,
					  const struct frame *outermost, const struct frame *callee,
					  uint64_t samples);

/* Adds a note for each reason that affects a notable share of `total` samples. */
MUST_USE struct error *short_stacks_note(const struct engine *engine, struct notes *notes, uint64_t total);
