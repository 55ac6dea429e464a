/* Runs each block on the numbers of values, and notes the claims that hold on the way. */
#include "analysis/types/calls.h"
#include "analysis/types/value_graph.h"
#include "base/search.h"

enum {
	FRAME_NODE, /* and then one for each enum sum_anchor, by its number */
	MAX_FACTS = 1 << 21,
	MAX_ACTIVE_CLAIMS = 1024
};

struct active_claim {
	uint32_t claim;
	uint32_t places[2]; /* the registers or the slot that it is about, or NO_ID */
	uint32_t values[2]; /* that they had when it was last noted in this block */
};

struct numbering {
	struct value_graph *graph;
	uint32_t *state; /* by register and slot */
	uint32_t step;
	struct frame_offsets offsets;
	bool is_declared[MAX_SLOTS]; /* the slot is the fixed place of a variable */
	VECTOR(struct active_claim) active;
	size_t next_claim;
	bool failed;
};

static uint32_t add_node(struct numbering *numbering, enum value_kind kind, int64_t constant, uint32_t first,
			 uint32_t second, const int32_t scales[2])
{
	struct value_graph *graph = numbering->graph;
	uint32_t value = graph->phi_count + graph->nodes.count;
	struct value_node node = { { 0, { { value, 1 } }, 1 },
				   constant,
				   { first, second },
				   { scales ? scales[0] : 1, scales ? scales[1] : 1 },
				   numbering->step,
				   kind };

	numbering->failed |= !vector_push(&graph->nodes, node);
	return numbering->failed ? 0 : value;
}

static uint32_t add_opaque(struct numbering *numbering)
{
	return add_node(numbering, VALUE_OPAQUE, 0, NO_ID, NO_ID, NULL);
}

static uint32_t read_register(struct numbering *numbering, unsigned number)
{
	int32_t offset = frame_offset_of(numbering->graph->flow, numbering->offsets, number);

	return offset == NO_FRAME ? numbering->state[number]
				  : add_node(numbering, VALUE_SUM, offset,
					     numbering->graph->phi_count + FRAME_NODE, NO_ID, NULL);
}

static uint32_t combine(struct numbering *numbering, enum value_kind kind, const struct sum *sum)
{
	uint32_t operands[2];

	if (sum->anchor)
		return add_node(numbering, kind, sum->constant, numbering->graph->phi_count + sum->anchor,
				NO_ID, NULL);
	for (unsigned i = 0; i < 2; i++)
		operands[i] = sum->scales[i] ? read_register(numbering, sum->registers[i]) : NO_ID;
	if (kind == VALUE_SUM && !sum->constant && sum->scales[0] == 1 && !sum->scales[1])
		return operands[0];
	return add_node(numbering, kind, sum->constant, operands[0], operands[1], sum->scales);
}

/* The first slot that ends above `offset`. */
static uint32_t slot_from(const struct value_graph *graph, int64_t offset)
{
	return search_boundary(i, 0, graph->slot_count,
			       graph->slots[i] + (int64_t)sizeof(uint64_t) <= offset);
}

static uint32_t slot_at(const struct value_graph *graph, int32_t offset)
{
	uint32_t slot = slot_from(graph, offset);

	return slot < graph->slot_count && graph->slots[slot] == offset ? slot : NO_ID;
}

static uint32_t load(struct numbering *numbering, const struct lifted_operation *operation)
{
	const struct value_graph *graph = numbering->graph;
	uint32_t slot =
		slot_at(graph, frame_offset_of_sum(graph->flow, numbering->offsets, &operation->sum, false));
	uint32_t stored = slot == NO_ID ? NO_ID : numbering->state[LIFT_REGISTERS + slot];

	if (operation->size != sizeof(uint64_t))
		return add_opaque(numbering);
	if (slot != NO_ID && !numbering->is_declared[slot])
		return stored;
	return add_node(numbering, VALUE_LOAD, 0, combine(numbering, VALUE_SUM, &operation->sum), stored,
			NULL);
}

static void store(struct numbering *numbering, const struct lifted_operation *operation)
{
	const struct value_graph *graph = numbering->graph;
	int64_t offset = frame_offset_of_sum(graph->flow, numbering->offsets, &operation->sum, false);

	for (uint32_t slot = slot_from(graph, offset);
	     offset != NO_FRAME && slot < graph->slot_count && graph->slots[slot] < offset + operation->size;
	     slot++)
		numbering->state[LIFT_REGISTERS + slot] =
			graph->slots[slot] == offset && operation->size == sizeof(uint64_t) &&
					operation->subject != LIFT_NONE
				? read_register(numbering, operation->subject)
				: add_opaque(numbering);
}

static void run_operation(struct numbering *numbering, const struct lifted_operation *operation)
{
	static const enum value_kind kinds[] = { [LIFT_SET] = VALUE_SUM,
						 [LIFT_SELECT] = VALUE_SELECT,
						 [LIFT_PRODUCT] = VALUE_PRODUCT,
						 [LIFT_MULTIPLE] = VALUE_MULTIPLE };

	if (operation->kind == LIFT_STORE)
		store(numbering, operation);
	else
		numbering->state[operation->subject] =
			operation->kind == LIFT_LOAD
				? load(numbering, operation)
				: combine(numbering, kinds[operation->kind], &operation->sum);
	frame_offsets_apply(numbering->graph->flow, &numbering->offsets, operation);
}

/*
 * A call changes only its results here. Code never reads what else it destroys, and does read a register that
 * the compiler knows the callee to spare.
 */
static void run_step(struct numbering *numbering, const struct flow_step *step)
{
	struct value_graph *graph = numbering->graph;
	const struct lifted *lifted = &step->lifted;
	enum value_kind kind = VALUE_RESULT;

	numbering->offsets = step->offsets;
	graph->addresses.items[numbering->step] = lifted->access_size && !lifted->is_stack_step
							  ? combine(numbering, VALUE_SUM, &lifted->address)
							  : NO_ID;
	if (lifted->flow == FLOW_CALL && lifted->target)
		graph->addresses.items[numbering->step] =
			numbering->state[graph->flow->convention->arguments[0]];
	for (unsigned i = 0; i < lifted->count; i++)
		run_operation(numbering, &lifted->operations[i]);
	for (uint64_t left = lifted->clobbered; left; left &= left - 1)
		numbering->state[__builtin_ctzll(left)] = add_opaque(numbering);
	if (lifted->flow != FLOW_CALL)
		return;
	for (uint64_t left = call_result_registers(graph->reader, graph->flow, graph->function, step); left;
	     left &= left - 1) {
		numbering->state[__builtin_ctzll(left)] = add_node(numbering, kind, 0, NO_ID, NO_ID, NULL);
		kind = VALUE_OPAQUE;
	}
}

/* The moment before a block's first instruction may belong to the block before it. */
static void admit_claims(struct numbering *numbering, uint64_t address, bool starts_block)
{
	const struct value_graph *graph = numbering->graph;

	for (; numbering->next_claim < graph->claims->items.count; numbering->next_claim++) {
		const struct claim *claim = &graph->claims->items.items[numbering->next_claim];
		struct active_claim active = { numbering->next_claim, { NO_ID, NO_ID }, { NO_ID, NO_ID } };

		if (claim->range.start > address)
			break;
		if (claim->range.end < address + starts_block ||
		    (claim->range.end == address && claim->range.start < address))
			continue;
		for (unsigned i = 0; i < 2; i++)
			active.places[i] = claim->sum.scales[i] ? claim->sum.registers[i] : NO_ID;
		if (claim->slot != NO_FRAME && slot_at(graph, claim->slot) != NO_ID)
			active.places[0] = LIFT_REGISTERS + slot_at(graph, claim->slot);
		if (active.places[0] != NO_ID && numbering->active.count < MAX_ACTIVE_CLAIMS)
			numbering->failed |= !vector_push(&numbering->active, active);
	}
}

static void note_claims(struct numbering *numbering, const struct flow_step *step, bool starts_block)
{
	struct value_graph *graph = numbering->graph;
	size_t kept = 0;

	admit_claims(numbering, step->address, starts_block);
	numbering->offsets = step->offsets;
	vector_for_each(active, &numbering->active) {
		const struct claim *claim = &graph->claims->items.items[active->claim];
		uint32_t first = numbering->state[active->places[0]];
		uint32_t second = active->places[1] == NO_ID ? NO_ID : numbering->state[active->places[1]];

		if (claim->range.end <= step->address && claim->range.start != step->address)
			continue;
		if ((starts_block || first != active->values[0] || second != active->values[1]) &&
		    graph->facts.count < MAX_FACTS) {
			uint32_t value =
				claim->slot == NO_FRAME ? combine(numbering, VALUE_SUM, &claim->sum) : first;

			numbering->failed |= !vector_push(
				&graph->facts, (struct value_fact){ active->claim, value, step->block });
		}
		active->values[0] = first;
		active->values[1] = second;
		numbering->active.items[kept++] = *active;
	}
	numbering->active.count = kept;
}

struct error *value_graph_number(struct value_graph *graph)
{
	const struct flow_graph *flow = graph->flow;
	struct numbering numbering = { graph };

	vector_for_each(variable, &graph->claims->variables)
		for (uint32_t slot = slot_from(graph, variable->start);
		     variable->is_fixed && slot < graph->slot_count &&
		     (uint64_t)((int64_t)graph->slots[slot] - variable->start) < variable->size;
		     slot++)
			numbering.is_declared[slot] = true;
	for (enum view_base base = VIEW_FRAME; base <= VIEW_THREAD; base++)
		add_node(&numbering, VALUE_ANCHOR, base, NO_ID, NO_ID, NULL);
	for (uint32_t phi = 0; phi < graph->phi_count; phi++)
		graph->exits.items[phi] = graph->replacements.items[phi] = phi;
	for (; numbering.step < flow->steps.count && !numbering.failed; numbering.step++) {
		const struct flow_step *step = &flow->steps.items[numbering.step];

		numbering.state = &graph->exits.items[(size_t)step->block * graph->width];
		note_claims(&numbering, step, flow->blocks.items[step->block].first == numbering.step);
		run_step(&numbering, step);
	}
	vector_free(&numbering.active);
	TRY_ALLOC(!numbering.failed);
	return NULL;
}
