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

/*
 * Finds or adds a node, and returns NO_ID without memory. A child that directly follows its parent needs no
 * index, so a deep stack is mostly read in a straight line.
 */
MUST_USE static inline uint32_t prefix_tree_add(struct prefix_tree *tree, uint32_t parent, uint32_t item)
{
	const struct prefix *nodes = tree->nodes.items;
	uint32_t id = tree->nodes.count, next = parent + 1;

	if (next == id)
		return vector_push(&tree->nodes, (struct prefix){ item, parent }) ? id : NO_ID;
	if (nodes[next].item == item && nodes[next].parent == parent)
		return next;

	uint64_t hash = hash_pair(parent, item);

	id_table_for_each_match(probe, &tree->index, hash)
		if (nodes[probe.id].parent == parent && nodes[probe.id].item == item)
			return probe.id;
	return vector_push(&tree->nodes, (struct prefix){ item, parent }) &&
			       id_table_insert(&tree->index, hash, id)
		       ? id
		       : NO_ID;
}

static inline void prefix_tree_free(struct prefix_tree *tree)
{
	vector_free(&tree->nodes);
	id_table_free(&tree->index);
}
