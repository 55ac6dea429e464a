/*
 * Weighs the views of an address at one access. A view stands if the access lies in its type and fits the
 * field there. Of those that stand the outermost wins, and all the others must be parts of it.
 */
#pragma once

#include "analysis/types/verdict.h"

enum {
	MAX_CANDIDATES = MAX_VIEWS + 2
};

struct candidate {
	struct view view;
	struct type_path path;
	uint32_t own; /* the link of its outermost struct, or NO_ID */
	bool is_beyond; /* the access is not in the object, but in a neighbour */
};

struct candidates {
	struct candidate items[MAX_CANDIDATES];
	unsigned count;
	enum type_doubt doubt; /* about those that were ruled out */
};

static inline bool is_byte(const struct data_type *type)
{
	return type->size == 1 && (type->kind == DATA_CHAR || type->kind == DATA_INTEGER);
}

static inline uint64_t folded_offset(const struct type_path *path, unsigned from)
{
	return type_path_end(path)->start + type_path_end(path)->offset - path->links[from].start;
}

/* Lists those that stand, and returns the one that prevails over all the others, or NULL. */
const struct candidate *candidates_choose(const struct access_site *site, const struct meaning *address,
					  unsigned size, struct candidates *candidates);

/* Higher for one that says more. */
int candidate_rank(const struct candidate *candidate);
