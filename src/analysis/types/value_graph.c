#include "analysis/types/value_graph.h"

#include "base/search.h"

enum {
	MAX_SCALE = 1 << 30,
	MAX_ROUNDS = 32,
	RECENT_FACTS = 8 /* of a root, among which a new one may be redundant */
};

bool linear_add(struct linear *sum, const struct linear *more, int64_t factor)
{
	if (factor <= -MAX_SCALE || factor >= MAX_SCALE)
		return false;
	sum->constant += more->constant * factor;
	for (const struct linear_term *term = more->terms; factor && term < more->terms + more->count;
	     term++) {
		uint32_t place = 0;

		while (place < sum->count && sum->terms[place].root != term->root)
			place++;

		int64_t scale = (place < sum->count ? sum->terms[place].scale : 0) + term->scale * factor;

		if (place == MAX_TERMS || scale <= -MAX_SCALE || scale >= MAX_SCALE)
			return false;
		sum->count += place == sum->count;
		sum->terms[place] =
			scale ? (struct linear_term){ term->root, (int32_t)scale } : sum->terms[--sum->count];
	}
	return true;
}

static uint32_t replacement_of(const struct value_graph *graph, uint32_t value)
{
	uint32_t *replacements = graph->replacements.items, last = value;

	while (last < graph->phi_count && replacements[last] != last)
		last = replacements[last];
	while (value != last) {
		uint32_t next = replacements[value];

		replacements[value] = last;
		value = next;
	}
	return last;
}

struct linear value_graph_form(const struct value_graph *graph, uint32_t value)
{
	if (value == NO_ID)
		return (struct linear){ 0 };
	value = replacement_of(graph, value);
	return value < graph->phi_count ? (struct linear){ 0, { { value, 1 } }, 1 }
					: value_graph_node(graph, value)->form;
}

static bool replace_phis_of(struct value_graph *graph, uint32_t number)
{
	const struct flow_block *block = &graph->flow->blocks.items[number];
	const uint32_t *sources = &graph->flow->sources.items[block->first_source];
	bool changed = false;

	for (uint32_t place = 0, phi = number * graph->width; place < graph->width; place++, phi++) {
		if (graph->replacements.items[phi] != phi)
			continue;

		uint32_t only = NO_ID, i = 0;

		for (; i < block->source_count; i++) {
			uint32_t input =
				replacement_of(graph, graph->exits.items[sources[i] * graph->width + place]);

			if (input != phi && only != NO_ID && input != only)
				break;
			only = input == phi ? only : input;
		}
		if (i < block->source_count || only == NO_ID)
			continue;
		graph->replacements.items[phi] = only;
		changed = true;
	}
	return changed;
}

static void replace_phis(struct value_graph *graph)
{
	bool changed = true;

	/* No block reads these before it writes them. */
	for (uint32_t first = 0; first < graph->phi_count; first += graph->width)
		for (uint32_t place = graph->flow->convention->program_counter; place < LIFT_REGISTERS;
		     place++)
			graph->replacements.items[first + place] = place;

	for (unsigned round = 0; changed && round < MAX_ROUNDS; round++) {
		changed = false;
		vector_for_each(number, &graph->flow->order)
			changed |= replace_phis_of(graph, *number);
	}
}

static void fold_node(const struct value_graph *graph, struct value_node *node)
{
	struct linear left = value_graph_form(graph, node->operands[0]);
	struct linear right = value_graph_form(graph, node->operands[1]);
	struct linear form = { node->constant };
	bool fits;

	if (node->kind == VALUE_SUM)
		fits = linear_add(&form, &left, node->scales[0]) &&
		       linear_add(&form, &right, node->scales[1]);
	else if (!left.count)
		fits = linear_add(&form, &right, (int64_t)left.constant);
	else
		fits = !right.count && linear_add(&form, &left, (int64_t)right.constant);
	if (fits)
		node->form = form;
}

static void fold_block(struct value_graph *graph, const struct flow_block *block)
{
	struct value_node *nodes = graph->nodes.items;

	for (size_t at = search_boundary(i, 0, graph->nodes.count, nodes[i].step < block->first);
	     at < graph->nodes.count && nodes[at].step < block->end; at++)
		if (nodes[at].kind == VALUE_SUM || nodes[at].kind == VALUE_PRODUCT)
			fold_node(graph, &nodes[at]);
}

static bool is_redundant(const struct value_graph *graph, const struct value_fact *fact, uint32_t earlier)
{
	for (unsigned i = 0; i < RECENT_FACTS && earlier != NO_ID; i++) {
		const struct value_fact *other = &graph->facts.items[earlier];

		if (other->value == fact->value &&
		    flow_graph_dominates(graph->flow, other->block, fact->block) &&
		    graph->claims->items.items[other->claim].pointee.type ==
			    graph->claims->items.items[fact->claim].pointee.type)
			return true;
		earlier = other->next;
	}
	return false;
}

/* A fact goes to one of its roots that can be the pointer. It serves only for forms that have them all. */
static void link_facts(struct value_graph *graph)
{
	vector_for_each(fact, &graph->facts) {
		struct linear form = value_graph_form(graph, fact->value);
		uint32_t term = 0;

		while (term < form.count && form.terms[term].scale != 1)
			term++;
		if (term == form.count)
			continue;

		uint32_t *first = &graph->first_facts.items[form.terms[term].root];

		fact->value = replacement_of(graph, fact->value);
		if (is_redundant(graph, fact, *first - 1))
			continue;
		fact->next = *first - 1;
		*first = fact - graph->facts.items + 1;
	}
}

struct error *value_graph_build(struct value_graph *graph)
{
	const struct flow_graph *flow = graph->flow;

	TRY(value_graph_choose_slots(graph));
	graph->width = LIFT_REGISTERS + graph->slot_count;
	graph->phi_count = flow->blocks.count * graph->width;
	TRY_ALLOC(vector_resize(&graph->replacements, graph->phi_count) &&
		  vector_resize(&graph->exits, graph->phi_count) &&
		  vector_resize(&graph->addresses, flow->steps.count));
	TRY_ALLOC(vector_reserve(&graph->nodes, 2 * flow->steps.count));
	TRY(value_graph_number(graph));
	replace_phis(graph);
	vector_for_each(number, &flow->order)
		fold_block(graph, &flow->blocks.items[*number]);
	vector_for_each(block, &flow->blocks)
		if (block->rank == NO_ID)
			fold_block(graph, block);
	TRY_ALLOC(vector_resize(&graph->first_facts, graph->phi_count + graph->nodes.count));
	link_facts(graph);
	return NULL;
}

void value_graph_free(struct value_graph *graph)
{
	vector_free(&graph->replacements);
	vector_free(&graph->exits);
	vector_free(&graph->nodes);
	vector_free(&graph->addresses);
	vector_free(&graph->facts);
	vector_free(&graph->first_facts);
}
