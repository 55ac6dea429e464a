/* Where the samples went: a row for each sort key, with its own cost and that of all it called. */
#pragma once

#include "analysis/hotspots/call_tree.h"

struct row {
	const struct row_context *context;
	const struct label *label;
	const struct label *branch_source; /* or NULL */
	struct weight self,
		total; /* a sample counts once in `total`, however often the row is in its stack */
	bool only_inlined;
	uint32_t depth; /* the fewest callers that it has in any stack */
	uint32_t last_node; /* of those in the tree that have this row; see `earlier_nodes` */
};

/* The rows of one event. */
struct section {
	const struct event *event;
	struct weight all; /* within the filters on time and CPU, which is what shares are of */
	struct weight admitted; /* the samples that count for any row */
	uint64_t lost;
	struct row *rows; /* heaviest first */
	size_t row_count;
};

struct hotspots_options {
	struct call_tree_options tree;
	bool callers; /* keep the rows that only called what was sampled */
	bool by_total; /* order the rows by `total` rather than by `self` */
};

struct hotspots {
	struct call_tree tree;
	u32_vector earlier_nodes; /* for each node, the one before it with the same row, or NO_ID */
	VECTOR(struct row) rows;
	VECTOR(struct section) sections; /* one for each event */
};

/* `hotspots` starts zeroed, and is to be freed also after an error. The engine must outlive it. */
MUST_USE struct error *hotspots_build(struct hotspots *hotspots, const struct engine *engine,
				      const struct profile *profile, const struct hotspots_options *options);

void hotspots_free(struct hotspots *hotspots);
