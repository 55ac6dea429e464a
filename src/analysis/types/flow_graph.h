/*
 * A function's instructions, its basic blocks and their dominators, and where its stack frame is.
 *
 * Jump tables are not read. Every indirect jump leads to one hub, and the hub to each block that has no other
 * way in. An edge that this misses does little harm, since an instruction works on the same type of data
 * whichever way led to it.
 */
#pragma once

#include "arch/frame_convention.h"
#include "arch/lift.h"
#include "image/locals.h"

#define NO_FRAME INT32_MIN

enum {
	ENTRY_BLOCK, /* these two have no steps */
	HUB_BLOCK
};

/* The stack pointer and the frame pointer as offsets from the CFA, or NO_FRAME. */
struct frame_offsets {
	int32_t stack, frame;
};

struct flow_step {
	uint64_t address;
	struct lifted lifted;
	struct frame_offsets offsets; /* beforehand */
	uint32_t block;
};

struct flow_block {
	uint32_t first, end; /* its steps */
	uint32_t first_source, source_count; /* the reachable blocks that lead to it */
	uint32_t rank; /* in reverse postorder; NO_ID if it cannot be reached */
	uint32_t dominator;
	uint32_t enter, leave; /* its span in a walk of the dominator tree */
};

struct flow_graph {
	enum arch arch;
	const struct frame_convention *convention;
	VECTOR(struct flow_step) steps; /* by address */
	VECTOR(struct flow_block) blocks; /* likewise */
	u32_vector sources;
	u32_vector order; /* the reachable blocks, by rank */
	struct frame_offsets settled; /* between the prologue and the epilogue */
};

/* `graph` starts zeroed, and is to be freed also after an error. It has no steps for a function too large. */
MUST_USE struct error *flow_graph_build(struct flow_graph *graph, struct image *image,
					const struct locals *locals, uint64_t entry);

/* The step that starts at `address`, or NO_ID. */
uint32_t flow_graph_step_at(const struct flow_graph *graph, uint64_t address);

static inline bool flow_graph_dominates(const struct flow_graph *graph, uint32_t one, uint32_t other)
{
	const struct flow_block *above = &graph->blocks.items[one], *below = &graph->blocks.items[other];

	return one == other || (above->enter < below->enter && below->enter < above->leave);
}

void flow_graph_free(struct flow_graph *graph);

/* The rest is in frame_offsets.c. */

MUST_USE struct error *flow_graph_find_frame(struct flow_graph *graph);

/* Where a register points in the frame, or NO_FRAME. */
int32_t frame_offset_of(const struct flow_graph *graph, struct frame_offsets offsets, unsigned number);

/* Likewise for a sum, leaving out its index if `ignores_index`. */
int32_t frame_offset_of_sum(const struct flow_graph *graph, struct frame_offsets offsets,
			    const struct sum *sum, bool ignores_index);

void frame_offsets_apply(const struct flow_graph *graph, struct frame_offsets *offsets,
			 const struct lifted_operation *operation);
