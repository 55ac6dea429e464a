/* Chooses the words of the stack frame that only the function's own loads and stores can change. */
#include "analysis/types/value_graph.h"
#include "base/sort.h"

enum {
	MAX_PHIS = 1 << 21,
	TEMPORARY_SIZE = 32, /* taken for an object whose address is known but not its end */
	BIAS = 1U << 30 /* makes an offset a key */
};

struct frame_use {
	u64_vector words; /* that are loaded whole */
	u64_vector taken; /* addresses */
};

static void frame_use_free(struct frame_use *use)
{
	vector_free(&use->words);
	vector_free(&use->taken);
}

static bool note_operation(const struct flow_graph *flow, struct frame_offsets offsets,
			   const struct lifted_operation *operation, struct frame_use *use)
{
	int32_t exact = frame_offset_of_sum(flow, offsets, &operation->sum, false);
	int32_t taken = frame_offset_of_sum(flow, offsets, &operation->sum, true);
	struct frame_offsets after = offsets;

	frame_offsets_apply(flow, &after, operation);
	if (operation->kind == LIFT_STORE && exact != NO_FRAME)
		taken = frame_offset_of(flow, offsets, operation->subject);
	else if (operation->kind == LIFT_LOAD)
		return exact == NO_FRAME || operation->size != sizeof(uint64_t) ||
		       vector_push(&use->words, (uint32_t)exact + BIAS);
	else if (operation->subject == flow->convention->stack_pointer ||
		 (operation->subject == flow->convention->frame_pointer &&
		  after.frame == flow->settled.frame && after.frame != NO_FRAME))
		return true;
	return taken == NO_FRAME || vector_push(&use->taken, (uint32_t)taken + BIAS);
}

/* Whether a pointer that the function makes can reach the word. */
static bool escapes(const struct value_graph *graph, const u64_vector *taken, uint64_t word)
{
	size_t below = vector_count_up_to(taken, word + sizeof(uint64_t) - 1);

	if (!below)
		return false;

	int64_t pointer = (int64_t)taken->items[below - 1] - BIAS, offset = (int64_t)word - BIAS;
	bool has_end = false;

	vector_for_each(variable, &graph->claims->variables) {
		if ((uint64_t)(pointer - variable->start) >= variable->size)
			continue;
		if ((uint64_t)(offset - variable->start) < variable->size)
			return true;
		has_end = true;
	}
	vector_for_each(variable, &graph->claims->variables)
		has_end |= variable->start > pointer && variable->start <= offset;
	return !has_end && offset - pointer < TEMPORARY_SIZE;
}

struct error *value_graph_choose_slots(struct value_graph *graph)
{
	const struct flow_graph *flow = graph->flow;
	CLEANUP(frame_use_free) struct frame_use use = { 0 };
	uint64_t room = MAX_PHIS / flow->blocks.count;

	room = min_u64(MAX_SLOTS, room > LIFT_REGISTERS ? room - LIFT_REGISTERS : 0);
	vector_for_each(step, &flow->steps)
		for (unsigned i = 0; i < step->lifted.count; i++)
			TRY_ALLOC(note_operation(flow, step->offsets, &step->lifted.operations[i], &use));
	TRY_ALLOC(vector_sort_by_key(&use.words) && vector_sort_by_key(&use.taken));
	vector_for_each(word, &use.words)
		if (graph->slot_count < room && (word == use.words.items || word[-1] != *word) &&
		    !escapes(graph, &use.taken, *word))
			graph->slots[graph->slot_count++] = (int32_t)((int64_t)*word - BIAS);
	return NULL;
}
