/* A sample's call stack, from whichever form the recording has it in. */
#pragma once

#include "base/prefetch.h"
#include "engine/unwinding.h"
#include "engine/worker.h"

/* More than a record, a deferred callchain and the unwinder can give together. */
enum {
	STACK_MAX_DEPTH = 24 * 1024
};

/* Innermost first. An interpreted frame has the address 0, unless it is the sampled one. The arrays are the
 * caller's, with room for STACK_MAX_DEPTH entries. */
struct stack {
	uint64_t *addresses;
	uint32_t *frames; /* the worker's numbers */
	uint32_t depth;
	enum unwind_end end; /* UNWIND_COMPLETE also where nothing is known about the end */

	uint32_t frameless_plus_one; /* the object that mending has blamed for its end, if any */

	/* A caller that sets the first calls frame_pointers_mend() itself, for the stacks that get the
	 * second. */
	bool may_stay_unchecked, is_unchecked;

	bool keeps_dispatch; /* the caller wants an interpreter's own frames around the managed ones too */
};

/* There must be room. */
static inline void stack_insert(struct stack *stack, uint32_t index, uint64_t address, uint32_t frame)
{
	size_t moved = stack->depth++ - index;

	memmove(stack->addresses + index + 1, stack->addresses + index, moved * sizeof(*stack->addresses));
	memmove(stack->frames + index + 1, stack->frames + index, moved * sizeof(*stack->frames));
	stack->addresses[index] = address;
	stack->frames[index] = frame;
}

static inline void stack_remove(struct stack *stack, uint32_t index, uint32_t count)
{
	size_t moved = (stack->depth -= count) - index;

	memmove(stack->addresses + index, stack->addresses + index + count,
		moved * sizeof(*stack->addresses));
	memmove(stack->frames + index, stack->frames + index + count, moved * sizeof(*stack->frames));
}

/*
 * Callers are few, but sampled addresses are many. This fetches the place of a later record's, on the guess
 * that it is a sample of `event` in `space`. A wrong guess does no harm.
 */
static inline void stack_prefetch(struct worker *worker, const struct space *space, const struct event *event,
				  const uint8_t *record, size_t size)
{
	size_t at = RECORD_HEADER_SIZE + (event_samples(event, PERF_SAMPLE_IDENTIFIER) ? 8 : 0);
	struct viewpoint from = { space, .mode = PERF_RECORD_MISC_USER };
	uint64_t address;

	if (at + sizeof(address) > size)
		return;
	memcpy(&address, record + at, sizeof(address));
	prefetch(worker_place_slot(worker, place_context(from, false), RUNTIME_ADDRESS(address)));
}

/* Whether the event's native stacks need no registers and no branches. */
static inline bool stack_is_from_callchain(const struct metadata *metadata, const struct event *event)
{
	return !unwinding_applies(event) && !event_has_branch_call_stacks(event) &&
	       !frame_pointers_have_link(metadata, event);
}

MUST_USE struct error *stack_build(struct worker *worker, const struct sample *sample,
				   const struct task_state *task, uint64_t moment, struct stack *stack);
