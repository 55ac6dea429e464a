/*
 * Visits the nodes of a call tree depth first and in order, without building the tree. A node is a range of
 * stacks that start alike, and sorting the range by the next function gives its children. So memory follows
 * the number of stacks, and not their depth.
 *
 * The caller gives each function a key, which orders siblings. Above the functions a stack has a fixed number
 * of levels with keys of their own, such as its event and its thread.
 */
#pragma once

#include "query/grouping.h"

enum {
	TREE_TAG_BITS = 8
};

/* Siblings of one rank are one node, which has the lowest of their tags. */
static inline uint64_t tree_key(uint64_t rank, uint8_t tag)
{
	return (rank + 1) << TREE_TAG_BITS | tag;
}

static inline uint64_t tree_key_rank(uint64_t key)
{
	return (key >> TREE_TAG_BITS) - 1;
}

struct tree_keys {
	const struct grouping *grouping;
	u64_vector steps; /* by the grouping's step */
	uint32_t level_count; /* at least 1 */
	u64_vector levels; /* runs of `level_count` keys */
	u32_vector entries; /* the number of each entry's run, or NO_ID to leave the entry out */
};

struct tree_visitor {
	void *context;
	struct error *(*enter)(void *context, uint32_t depth, uint64_t key);
	/* For each entry whose stack ends at the node, in no order, and before the node's children. */
	void (*end)(void *context, uint32_t depth, uint32_t entry);
	/* These may be NULL. The first is called after those entries, and the second after the children. */
	struct error *(*descend)(void *context, uint32_t depth);
	void (*leave)(void *context, uint32_t depth);
};

MUST_USE struct error *tree_walk(const struct tree_keys *keys, const struct tree_visitor *visitor);

void tree_keys_free(struct tree_keys *keys);
