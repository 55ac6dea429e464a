/*
 * The call tree as a file can hold it: only the stacks that the filters admit, with functions and nodes
 * numbered by their contents, so that the numbers are the same for any number of threads.
 */
#pragma once

#include "analysis/hotspots/call_tree.h"

struct ordered_function {
	const char *symbol; /* or NULL */
	const char *object;
	enum code_kind kind;
};

struct ordered_node {
	uint32_t depth; /* 0 for the root of an event, which has no function */
	uint32_t function;
	bool inlined;
};

struct ordered_tree {
	struct grouping grouping;
	struct call_tree calls;
	VECTOR(struct ordered_function) functions; /* by name */
	VECTOR(struct ordered_node) nodes; /* depth first */
	u32_vector
		ends; /* for each of the profile's entries its innermost node, or NO_ID if it is left out */
};

/*
 * The filters on objects and symbols admit a stack that has such a function anywhere in it. `tree` starts
 * zeroed, and is to be freed also after an error. The profile must outlive it.
 */
MUST_USE struct error *ordered_tree_build(struct ordered_tree *tree, const struct profile *profile,
					  const struct where *where);

void ordered_tree_free(struct ordered_tree *tree);
