/*
 * The three forms that a sample of --call-graph auto takes:
 *
 *	from the kernel   head | kernel and frame-pointer chain | registers | room for the stack | tail
 *	in the queue      head | kernel and frame-pointer chain | registers | the filled part    | tail
 *	in the file       head | kernel and unwound chain       | stored registers and stack     | tail
 *
 * The first two decode by the kernel's attr. See CHUNK_UNWOUND_STACKS for what the last one says.
 */
#pragma once

#include "engine/stack.h"
#include "record/unwinding/queue.h"

/* What becomes of an event's samples. */
struct unwind_plan {
	bool is_unwound;
	uint64_t stored_registers; /* a part of those that the kernel samples */
	bool is_of_allocations; /* see engine/allocator_frames.h */
	uint32_t stored_copy; /* the bytes at the top of the stack that are kept; a multiple of 8 */
};

/* The plans are in the order of the events. */
typedef VECTOR(struct unwind_plan) unwind_plans;

/* In an overloaded queue a sample keeps no stack, and is marked as UNWIND_OVERLOADED. */
static inline bool unwind_sample_is_shed(const struct unwind_queue *queue, const struct sample *sample)
{
	return queue->is_overloaded && sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_NONE;
}

MUST_USE struct error *unwind_sample_enqueue(struct unwind_queue *queue, const struct record *record,
					     struct sample *sample, const struct unwind_plan *plan);

/* Unwinds a sample from the queue and appends it as the file has it. `stack` is scratch space. */
MUST_USE struct error *unwind_sample_store(struct buffer *out, const struct record *record,
					   const struct sample *sample, const struct unwind_plan *plan,
					   struct worker *worker, struct stack *stack);
