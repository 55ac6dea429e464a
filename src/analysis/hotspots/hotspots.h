/* A report: the table of a query, and the call tree from which the graph under each row is made. */
#pragma once

#include "analysis/hotspots/call_tree.h"
#include "query/table.h"

struct hotspots {
	struct grouping grouping;
	struct table table;

	/* Only if the query has columns for a graph. */
	struct call_tree tree;
	MAP(uint32_t) last_nodes; /* by a row's group and key: the last node that has it */
	u32_vector earlier_nodes; /* for each node, the one before it with the same row, or NO_ID */
};

/* `hotspots` starts zeroed, and is to be freed also after an error. The profile must outlive it. */
MUST_USE struct error *hotspots_build(struct hotspots *hotspots, const struct profile *profile,
				      const struct query *query, const struct table_options *options,
				      unsigned jobs);

/* The last of the nodes that have the row; see `earlier_nodes`. */
uint32_t hotspots_last_node(const struct hotspots *hotspots, const struct row *row);

/* Leaves it zeroed. */
void hotspots_free(struct hotspots *hotspots);
