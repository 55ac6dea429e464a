/*
 * A function in static single assignment form: each value that a register or a spill slot ever holds has a
 * number, which it keeps through moves, spills and reloads.
 *
 * Every block starts with a phi for each register and slot, and those that merge only one value are then
 * replaced by it (Aycock and Horspool). Arithmetic is folded away: a value is a linear form over roots, which
 * are the phis, loads, results of calls and whatever is not understood. So `p + 16` and `p` have the same
 * root, and what the DWARF claims about the one is a fact about the other too.
 */
#pragma once

#include "analysis/types/claims.h"

enum {
	MAX_TERMS = 4,
	MAX_SLOTS = 192
};

struct linear_term {
	uint32_t root;
	int32_t scale;
};

/* Constants wrap around. */
struct linear {
	uint64_t constant;
	struct linear_term terms[MAX_TERMS];
	uint32_t count;
};

enum value_kind {
	VALUE_OPAQUE,
	VALUE_ANCHOR, /* the CFA, ELF address 0 or the thread pointer: `constant` is an enum view_base */
	VALUE_SUM,
	VALUE_PRODUCT,
	VALUE_SELECT,
	VALUE_MULTIPLE, /* of `constant` */
	VALUE_LOAD, /* of a word, from the first operand. A second one is what was last stored there. */
	VALUE_RESULT /* the first word of what a call returns */
};

struct value_node {
	struct linear form;
	int64_t constant;
	uint32_t operands[2]; /* or NO_ID */
	int32_t scales[2];
	uint32_t step;
	enum value_kind kind;
};

/* A claim that holds for a value in some block, and so in all that this block dominates. */
struct value_fact {
	uint32_t claim, value, block;
	uint32_t next; /* of the same root; or NO_ID */
};

/* Set the first four members, and zero the rest. */
struct value_graph {
	const struct flow_graph *flow;
	const struct claims *claims;
	struct type_reader *reader;
	const struct routine *function;

	int32_t slots[MAX_SLOTS]; /* the words of the frame that are followed, in order */
	uint32_t slot_count;
	uint32_t width; /* the number of registers and slots */
	uint32_t phi_count; /* the first values are the phis, by block and then by register or slot */
	u32_vector replacements; /* by phi */
	u32_vector exits; /* likewise: what the block leaves there */
	VECTOR(struct value_node) nodes; /* the other values */
	u32_vector addresses; /* by step: that of its operand in memory, a direct call's first argument, or
				 NO_ID */
	VECTOR(struct value_fact) facts;
	u32_vector first_facts; /* by root, plus 1 */
};

MUST_USE struct error *value_graph_build(struct value_graph *graph);

struct linear value_graph_form(const struct value_graph *graph, uint32_t value);

/* NULL for a phi. */
static inline const struct value_node *value_graph_node(const struct value_graph *graph, uint32_t value)
{
	return value < graph->phi_count ? NULL : &graph->nodes.items[value - graph->phi_count];
}

static inline uint32_t value_graph_block(const struct value_graph *graph, uint32_t value)
{
	return value < graph->phi_count
		       ? value / graph->width
		       : graph->flow->steps.items[value_graph_node(graph, value)->step].block;
}

/* What a phi gets from one of its block's sources. */
static inline uint32_t value_graph_input(const struct value_graph *graph, uint32_t phi, uint32_t source)
{
	return graph->exits.items[source * graph->width + phi % graph->width];
}

/* Adds `factor` times `more`. False, and `sum` spoiled, if that has too many terms or too large a scale. */
MUST_USE bool linear_add(struct linear *sum, const struct linear *more, int64_t factor);

void value_graph_free(struct value_graph *graph);

/* The steps of value_graph_build(), in spill_slots.c and value_numbering.c. */
MUST_USE struct error *value_graph_choose_slots(struct value_graph *graph);
MUST_USE struct error *value_graph_number(struct value_graph *graph);
