/* A sample's call stack, from whichever form the recording has it in. */
#pragma once

#include "engine/worker.h"

/* More than a record, a deferred callchain and the unwinder can give together. */
enum {
	STACK_MAX_DEPTH = 24 * 1024
};

/* Innermost first. The arrays are the caller's, with room for STACK_MAX_DEPTH entries. */
struct stack {
	uint64_t *addresses;
	uint32_t *frames; /* the worker's numbers */
	uint32_t depth;
	enum unwind_end end; /* UNWIND_COMPLETE also where nothing is known about the end */
};

MUST_USE struct error *stack_build(struct worker *worker, const struct sample *sample,
				   const struct task_state *task, uint64_t moment, struct stack *stack);
