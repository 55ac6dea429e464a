/* What the C library's common functions take and return, for where it has no debug information. */
#pragma once

#include "base/arena.h"
#include "image/routine.h"

/*
 * Sets `*routine` to one in `arena` that has only names and types. It is NULL for an unknown name, and in a
 * binary that is no part of a C library, where the name may mean anything.
 */
MUST_USE struct error *prototype_find(struct image *image, const char *name, struct arena *arena,
				      const struct routine **routine);
