/*
 * Keeps a look-up from visiting every ancestor of a forked address space.
 *
 * A space that has descendants several generations down takes the child that leads there as its heir. A run
 * of heirs shares one fork index of what each member passed on to the next. That index is a range
 * history whose time is the generation, so one search gives the nearest ancestor with anything at an address.
 *
 *	A - B - C - D - e - f - g	capitals are members; e is D's heir
 *	     `- x - y			x and y ask B itself, and reach the index from there
 *
 * Shallow families, which are nearly all, have no fork index and pay nothing.
 */
#pragma once

#include "timeline/space.h"

/* What a space can pass on. The first three are those of `enum jit_layer`. */
enum legacy {
	LEGACY_TIMED_JIT = JIT_LAYER_TIMED,
	LEGACY_LISTED_JIT = JIT_LAYER_LISTED,
	LEGACY_UNTIMED_JIT = JIT_LAYER_UNTIMED,
	LEGACY_MAPPING,
	/* These two lie at no address. */
	LEGACY_SNAPSHOT,
	LEGACY_JIT_NAMES,
	LEGACY_COUNT
};

/* Makes a new space the child of another. `arena` must outlive both. */
MUST_USE struct error *fork_index_add_child(struct space *parent, struct space *child, struct arena *arena);

/* Must follow each change to a space. */
MUST_USE struct error *fork_index_update(struct space *space);

/*
 * The next ancestor that may have passed on such a thing at that address, or NULL. Sets `*time` to that of
 * the fork by which it did.
 */
const struct space *fork_index_next(const struct space *space, enum legacy legacy, struct runtime_address at,
				    uint64_t *time);

/* A space counts as its own descendant. Either may be NULL. */
bool fork_index_descends(const struct space *space, const struct space *ancestor);

/* For each space, in any order. */
void fork_index_free(struct space *space);
