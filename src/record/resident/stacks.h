/* The stacks that the faults of one round can be given, and the samples that the file gets for them. */
#pragma once

#include "base/interner.h"
#include "format/sample.h"
#include "record/resident/steps.h"
#include "unwind/end.h"

/* Has no padding. The callchain follows, and then any managed frames. */
struct stack_head {
	uint64_t ip;
	int32_t pid, tid;
	uint32_t end; /* an enum unwind_end */
	uint16_t mode, chain_count;
};

struct fault_stack {
	struct stack_head *head;
	size_t size; /* from `head` on */
	uint64_t time, stack_pointer;
	uint32_t cpu;
	bool is_partial; /* it is from the fault's own sample, which lacks the next */
	bool was_resident; /* its page was mapped before the fault, which thus copied it or only marked it */

	uint64_t bytes; /* that it has been given in this round */
	uint64_t used; /* the time of the last fault that it was given */
	bool is_carried; /* from an earlier round */
	bool has_huge_pages;
};

/* Zeroed, it is empty and ready. */
struct fault_stacks {
	VECTOR(struct fault_stack) sampled;
	MAP(struct fault_stack) bare; /* by head: for the instructions that have none of those */
};

MUST_USE struct error *fault_stacks_add(struct fault_stacks *stacks, const struct sample *sample);

/* After the round's last addition. */
void fault_stacks_sort(struct fault_stacks *stacks);

/* Finds the stack for a fault, among those from `since` on. It lasts until the next call. */
MUST_USE struct error *fault_stacks_find(struct fault_stacks *stacks, const struct step *fault,
					 uint64_t since, struct fault_stack **found);

/* Ends the round. Each instruction keeps its latest stack, unless that was last used before `oldest`. */
void fault_stacks_carry(struct fault_stacks *stacks, uint64_t oldest);

void fault_stacks_free(struct fault_stacks *stacks);

#define FAULT_STACK_FIELDS                                                                                \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

/* Appends a sample with FAULT_STACK_FIELDS, whose period is the stack's `bytes`. */
void fault_stack_encode(struct buffer *out, uint64_t id, const struct fault_stack *stack);
