/*
 * A profile's stacks as an analysis sees them: inlined calls spelled out, each frame reduced to its
 * steps, and common callers shared. However deep the stacks, the work on a caller is then done once.
 *
 *	group -- main -+- parse -- (parse)
 *	               +- (main)
 *
 * Below each group, a node is a function called by its parent. Samples hang on the leaves, shown in
 * brackets, whose step is the one charged with them: the ELF symbol, at the innermost line.
 *
 * Nodes are numbered depth first, so a subtree is a range of numbers and its weight a difference of two sums.
 */
#pragma once

#include "query/grouping.h"

struct tree_node {
	uint32_t step; /* for a root, the group */
	uint32_t parent; /* NO_ID for a root */
	uint32_t end; /* the first node after its subtree, which is its next sibling if it has one */
	uint32_t leaves_before;
};

struct call_tree {
	const struct grouping *grouping;
	VECTOR(struct tree_node) nodes; /* with one more at the end, for its `leaves_before` */
	VECTOR(struct weight) sums; /* of the first N leaves */
};

/* `tree` starts zeroed, and is to be freed also after an error. The grouping must outlive it. */
MUST_USE struct error *call_tree_build(struct call_tree *tree, const struct grouping *grouping);

void call_tree_free(struct call_tree *tree);

static inline uint32_t call_tree_size(const struct call_tree *tree)
{
	return tree->nodes.count - 1;
}

static inline bool call_tree_is_leaf(const struct call_tree *tree, uint32_t node)
{
	return tree->nodes.items[node].end == node + 1;
}

/* Of all the samples below the node. */
static inline struct weight call_tree_weight(const struct call_tree *tree, uint32_t node)
{
	const struct tree_node *nodes = tree->nodes.items;

	return weight_less(tree->sums.items[nodes[nodes[node].end].leaves_before],
			   tree->sums.items[nodes[node].leaves_before]);
}

/* Not for a root. */
static inline const struct step *call_tree_step(const struct call_tree *tree, uint32_t node)
{
	return grouping_step(tree->grouping, tree->nodes.items[node].step);
}

static inline const struct entry_group *call_tree_group(const struct call_tree *tree, uint32_t root)
{
	return grouping_group(tree->grouping, tree->nodes.items[root].step);
}
