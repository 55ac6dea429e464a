/* A report: the table of a query, and the call tree from which the graph under each row is made. */
#pragma once

#include "analysis/hotspots/call_tree.h"
#include "query/table.h"

struct node_range {
	uint32_t first, count; /* in `row_nodes` */
};

struct hotspots {
	struct grouping grouping;
	struct table table;

	/* See hotspots_need_tree(). */
	struct call_tree tree;
	MAP(struct node_range) ranges; /* by a row's group and key */
	u32_vector row_nodes; /* the tree's nodes by row, and each row's in rising order */
};

/* `hotspots` starts zeroed, and is to be freed also after an error. The profile must outlive it. */
MUST_USE struct error *hotspots_build(struct hotspots *hotspots, const struct profile *profile,
				      const struct query *query, const struct table_options *options,
				      unsigned jobs);

/* Call it before asking for a graph. hotspots_build() makes the tree only if it has a thread to spare. */
MUST_USE struct error *hotspots_need_tree(struct hotspots *hotspots);

/* The nodes that have the row. */
struct node_range hotspots_row_nodes(const struct hotspots *hotspots, const struct row *row);

/* Leaves it zeroed. */
void hotspots_free(struct hotspots *hotspots);
