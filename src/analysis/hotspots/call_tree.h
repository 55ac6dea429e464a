/*
 * A profile's stacks as an analysis sees them: inlined calls spelled out, each frame reduced to the labels
 * that matter, and common callers shared. However deep the stacks, the work on a caller is then done once.
 *
 *	context -- main -+- parse -- (parse)
 *	                 +- (main)
 *
 * Below each context, a node is a function called by its parent. Samples hang on the leaves, shown in
 * brackets, whose step is the one charged with them: the ELF symbol, at the innermost line.
 *
 * Nodes are numbered depth first, so a subtree is a range of numbers and its weight a difference of two sums.
 */
#pragma once

#include "analysis/labels.h"
#include "engine/profile.h"

struct call_tree_options {
	struct sort_keys sort;
	bool branches; /* the profile's entries are branches */
	bool by_name; /* see struct labels */
	bool hide_unnamed;
	bool lists_leaves; /* see `leaves`; not with `hide_unnamed` */
	unsigned graph_aspects; /* what tells the nodes of a call graph apart; 0 if none is wanted */
};

/* The part of a row's key that is not about code. What is not sorted by is 0. Has no padding. */
struct row_context {
	const char *comm, *host_name;
	uint64_t host; /* also where ids are sorted by, since each host has its own */
	uint32_t event;
	int32_t pid, tid, cpu;
	uint32_t branch_cycles, branch_prediction;
	uint32_t branch_source; /* a label */
	uint32_t admitted; /* by the filters */
};

/* One function in a stack. Has no padding. */
struct step {
	uint32_t row_label;
	uint32_t graph_label;
	uint16_t admitted; /* by the filters on objects and symbols */
	uint8_t inlined;
	uint8_t kind; /* enum code_kind */
};

struct tree_node {
	uint32_t step; /* for a root, the context */
	uint32_t parent; /* NO_ID for a root */
	uint32_t end; /* the first node after its subtree, which is its next sibling if it has one */
	uint32_t leaves_before;
};

struct call_tree {
	struct labels labels;
	struct interner contexts;
	MAP(struct step) steps; /* from each to itself, since the values lie close together */
	VECTOR(struct tree_node) nodes; /* with one more at the end, for its `leaves_before` */
	VECTOR(struct weight) sums; /* of the first N leaves */
	u32_vector leaves; /* if asked for: the node of each of the profile's entries */
};

/*
 * Whether `hide_unnamed` leaves these samples out: the sampled place, or an end of the branch, has no name.
 */
static inline bool call_tree_hides(const struct call_tree_options *options, const struct engine *engine,
				   const struct profile_entry *entry)
{
	return options->hide_unnamed &&
	       !(engine_frame(engine, entry->frames[0])->site.symbol &&
		 engine_frame(engine, entry->frames[options->branches])->site.symbol);
}

/* `tree` starts zeroed, and is to be freed also after an error. The engine must outlive it. */
MUST_USE struct error *call_tree_build(struct call_tree *tree, const struct engine *engine,
				       const struct profile *profile,
				       const struct call_tree_options *options);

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
	return &tree->steps.values.items[tree->nodes.items[node].step];
}

static inline const struct row_context *call_tree_context(const struct call_tree *tree, uint32_t root)
{
	return interner_get(&tree->contexts, tree->nodes.items[root].step).bytes;
}
