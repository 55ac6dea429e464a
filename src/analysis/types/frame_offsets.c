/* Follows the stack pointer and the frame pointer through a function. */
#include "analysis/types/flow_graph.h"

enum {
	MAX_OFFSET = 1 << 30,
	MAX_ROUNDS = 16,
	REALIGNED = -(1 << 28) /* stands for the unknown offset of a stack pointer that was rounded down */
};

int32_t frame_offset_of(const struct flow_graph *graph, struct frame_offsets offsets, unsigned number)
{
	return number == graph->convention->stack_pointer   ? offsets.stack
	       : number == graph->convention->frame_pointer ? offsets.frame
							    : NO_FRAME;
}

int32_t frame_offset_of_sum(const struct flow_graph *graph, struct frame_offsets offsets,
			    const struct sum *sum, bool ignores_index)
{
	for (unsigned i = 0; i < 2; i++) {
		int64_t base =
			sum->scales[i] == 1 ? frame_offset_of(graph, offsets, sum->registers[i]) : NO_FRAME;

		if (base != NO_FRAME && (ignores_index || !sum->scales[!i]) &&
		    sum->constant > -MAX_OFFSET - base && sum->constant < MAX_OFFSET - base)
			return (int32_t)(base + sum->constant);
	}
	return NO_FRAME;
}

void frame_offsets_apply(const struct flow_graph *graph, struct frame_offsets *offsets,
			 const struct lifted_operation *operation)
{
	bool is_stack = operation->subject == graph->convention->stack_pointer;

	if (operation->kind == LIFT_STORE ||
	    (!is_stack && operation->subject != graph->convention->frame_pointer))
		return;
	*(is_stack ? &offsets->stack : &offsets->frame) =
		operation->kind == LIFT_SET ? frame_offset_of_sum(graph, *offsets, &operation->sum, false)
		: is_stack && operation->kind == LIFT_MULTIPLE ? REALIGNED
							       : NO_FRAME;
}

static struct frame_offsets follow_block(struct flow_graph *graph, const struct flow_block *block,
					 struct frame_offsets offsets)
{
	for (uint32_t i = block->first; i < block->end; i++) {
		struct flow_step *step = &graph->steps.items[i];

		step->offsets = offsets;
		for (unsigned j = 0; j < step->lifted.count; j++)
			frame_offsets_apply(graph, &offsets, &step->lifted.operations[j]);
		if (step->lifted.clobbered >> graph->convention->stack_pointer & 1)
			offsets.stack = NO_FRAME;
		if (step->lifted.clobbered >> graph->convention->frame_pointer & 1)
			offsets.frame = NO_FRAME;
	}
	return offsets;
}

/* The majority vote of Boyer and Moore. */
static void vote(int32_t *leader, uint32_t *lead, int32_t offset)
{
	if (!*lead)
		*leader = offset;
	*lead += *leader == offset ? 1 : -1;
}

/* It is what most of the instructions find that use a register's frame. */
static void find_settled(struct flow_graph *graph)
{
	uint32_t stack_lead = 0, frame_lead = 0;

	graph->settled = (struct frame_offsets){ NO_FRAME, NO_FRAME };
	vector_for_each(step, &graph->steps) {
		const struct lifted *lifted = &step->lifted;
		const struct sum *sum = lifted->access_size ? &lifted->address : &lifted->operations[0].sum;

		if (lifted->is_stack_step || (!lifted->access_size && !lifted->count) ||
		    sum->scales[0] != 1 ||
		    (lifted->count &&
		     lifted->operations[lifted->count - 1].subject == graph->convention->stack_pointer))
			continue;
		if (sum->registers[0] == graph->convention->stack_pointer &&
		    (lifted->access_size ||
		     lifted->operations[0].subject != graph->convention->frame_pointer))
			vote(&graph->settled.stack, &stack_lead, step->offsets.stack);
		else if (sum->registers[0] == graph->convention->frame_pointer)
			vote(&graph->settled.frame, &frame_lead, step->offsets.frame);
	}
}

/*
 * Optimised code can use the frame pointer's register for any pointer, also one that walks through the frame.
 */
static bool follow_blocks(struct flow_graph *graph, struct frame_offsets *entries,
			  struct frame_offsets *exits)
{
	bool changed = false;

	for (size_t rank = 1; rank < graph->order.count; rank++) {
		uint32_t number = graph->order.items[rank];
		const struct flow_block *block = &graph->blocks.items[number];
		struct frame_offsets offsets = exits[graph->sources.items[block->first_source]];

		offsets.frame = entries[number].frame == NO_FRAME ? NO_FRAME : offsets.frame;
		entries[number] = offsets;
		exits[number] = follow_block(graph, block, offsets);
	}
	vector_for_each(number, &graph->order) {
		const struct flow_block *block = &graph->blocks.items[*number];

		for (uint32_t i = 0; i < block->source_count && entries[*number].frame != NO_FRAME; i++) {
			if (exits[graph->sources.items[block->first_source + i]].frame ==
			    entries[*number].frame)
				continue;
			entries[*number].frame = NO_FRAME;
			changed = true;
		}
	}
	return changed;
}

struct error *flow_graph_find_frame(struct flow_graph *graph)
{
	CLEANUP(free_pointer)
	struct frame_offsets *entries = calloc(2 * graph->blocks.count, sizeof(*entries));

	TRY_ALLOC(entries);

	struct frame_offsets *exits = entries + graph->blocks.count;

	vector_for_each(step, &graph->steps)
		step->offsets = (struct frame_offsets){ NO_FRAME, NO_FRAME };
	exits[ENTRY_BLOCK] = (struct frame_offsets){ graph->arch == ARCH_X86_64 ? -8 : 0, NO_FRAME };
	for (unsigned round = 0; round < MAX_ROUNDS && follow_blocks(graph, entries, exits); round++)
		;
	find_settled(graph);
	return NULL;
}
