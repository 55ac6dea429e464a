/*
 * Which nodes of a flame graph get a box, and where.
 *
 * A picture has room for a few thousand boxes, and a runtime's stacks can have a million nodes. So the nodes
 * are ranked, each after its caller, and only the first ones are placed. The rank goes by width, which counts
 * for less the deeper a node is: one deep recursion must not crowd out a narrower branch near the top.
 *
 * The callees of a box that have no place are merged into one more box, which has the sum of their weights.
 * So no figure changes, and the gap under a box is still its own cost.
 */
#pragma once

#include "view/export/svg.h"

/* Sibling nodes, with all below them. */
struct svg_merged {
	uint32_t count;
	struct weight total[2];
	double width, trend;
};

struct svg_box {
	struct flame_node node;
	uint32_t parent; /* or NO_ID */
	uint32_t colour, rank;
	double width, trend;
	struct svg_merged unseen; /* the callees that are too narrow to be ranked */

	/* Set by svg_layout_place(), if `rank` is below the count. */
	uint32_t row;
	double x;
	struct svg_merged merged;
	double merged_x;
};

struct svg_layout {
	VECTOR(struct svg_box) boxes; /* each after its parent */
	uint32_t event_count; /* their boxes have the first ranks */
	uint64_t node_count;

	/* Set by svg_layout_place(). */
	uint32_t placed, rows;
};

/* An event's box is `width` pixels wide. `layout` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *svg_layout_build(struct svg_layout *layout, const struct flame *flame,
					const struct svg_style *style, double width);

/* Places the first `count` boxes by rank, with the events at `left`. It can be called again. */
void svg_layout_place(struct svg_layout *layout, uint32_t count, double left);

void svg_layout_free(struct svg_layout *layout);
