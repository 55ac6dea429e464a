/* The labels in the stacks of wall-time: [kernel], and one in place of a stack that a sample lacks. */
#pragma once

#include "engine/stack.h"

/* Returns the worker's number for the label that the sample is charged to, or NO_ID if it has none. */
uint32_t wall_place_label(struct worker *worker, const struct sample *sample);

/* Puts that label on top of the sample's stack. */
void wall_add_label(struct worker *worker, const struct sample *sample, struct stack *stack);

/* Whether another thread may have ended such a wait, in a way that only a recorded wake-up shows. */
static inline bool wall_may_wait_for_thread(enum thread_state state, enum wait_kind kind)
{
	return state == THREAD_BLOCKED && kind != WAIT_SLEEP && kind != WAIT_DISK &&
	       kind != WAIT_PAGE_FAULT && kind != WAIT_CHILD;
}
