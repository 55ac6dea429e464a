/*
 * The tree of a row's callers or callees. Only what reaches the threshold is ever built, so the cost follows
 * what is shown.
 *
 * Walking from callers to callees, a row's own samples appear with their whole stack, and those of its
 * callees from the row down. Walking the other way, both start at the row and go up.
 */
#pragma once

#include "analysis/hotspots/hotspots.h"

struct graph_options {
	bool from_callers;
	bool with_callees; /* otherwise only the row's own samples */
	uint64_t min_period; /* of a branch */
	double min_share; /* of a branch among its siblings, from 0 to 1 */
	bool from_row; /* the row's own samples start at the row too, not at an end of their stack */
};

/* A run of functions without a fork in it. */
struct graph_node {
	uint32_t first_key, key_count; /* in `keys`; the root has none */
	uint32_t first_child, child_count; /* in `nodes`, heaviest first */
	struct weight total;
	struct weight onward; /* what goes on below it, shown or not */
};

/* Zeroed, it is ready. It can be built again and again, and then reuses its memory. */
struct call_graph {
	VECTOR(struct graph_node) nodes; /* the root is the first */
	u32_vector keys; /* in `graph_keys` */
	const struct keys *graph_keys;

	/* Only for building. */
	u32_vector row_nodes, row_leaves;
	VECTOR(struct weight) leaf_sums;
	VECTOR(struct walker) walkers, moved;
	VECTOR(struct branch) branches;
	u32_vector branch_of_key, child_of_branch;
	VECTOR(struct walker_range) walker_ranges;
};

MUST_USE struct error *call_graph_build(struct call_graph *graph, const struct hotspots *hotspots,
					const struct row *row, const struct graph_options *options);

void call_graph_free(struct call_graph *graph);
