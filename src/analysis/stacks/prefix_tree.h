/* Numbers the distinct prefixes of many sequences, in order of first appearance, at about 8 bytes each. */
#pragma once

#include "base/id_table.h"
#include "base/vector.h"

struct prefix {
	uint32_t item; /* its last */
	uint32_t parent; /* or NO_ID */
};

/* Zeroed, it is empty and ready. */
struct prefix_tree {
	VECTOR(struct prefix) nodes; /* each after its parent */
	struct id_table index;
};

MUST_USE __attribute__((noinline, unused)) static uint32_t
prefix_tree_add_indexed_(struct prefix_tree *tree, uint32_t parent, uint32_t item)
{
	const struct prefix *nodes = tree->nodes.items;
	uint64_t hash = hash_pair(parent, item);
	uint32_t id = tree->nodes.count;

	id_table_for_each_match(probe, &tree->index, hash)
		if (nodes[probe.id].parent == parent && nodes[probe.id].item == item)
			return probe.id;
	return vector_push(&tree->nodes, (struct prefix){ item, parent }) &&
			       id_table_insert(&tree->index, hash, id)
		       ? id
		       : NO_ID;
}

/*
 * Finds or adds a node, and returns NO_ID without memory. A child that directly follows its parent needs no
 * index, so a deep stack is mostly read in a straight line.
 */
MUST_USE static inline uint32_t prefix_tree_add(struct prefix_tree *tree, uint32_t parent, uint32_t item)
{
	const struct prefix *nodes = tree->nodes.items;
	uint32_t next = parent + 1;

	if (next == tree->nodes.count)
		return vector_push(&tree->nodes, (struct prefix){ item, parent }) ? next : NO_ID;
	return nodes[next].item == item && nodes[next].parent == parent
		       ? next
		       : prefix_tree_add_indexed_(tree, parent, item);
}

static inline void prefix_tree_free(struct prefix_tree *tree)
{
	vector_free(&tree->nodes);
	id_table_free(&tree->index);
}
