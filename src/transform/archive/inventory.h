/* The binaries that a recording names, and which of them ran in its samples. */
#pragma once

#include "engine/engine.h"

struct inventory_entry {
	const char *path; /* as recorded */
	struct build_id id; /* may be empty */
	enum image_kind kind;
	const struct object *object; /* NULL if only the table of build-ids has it */
	uint64_t samples; /* taken in it */
	bool is_hit; /* it is in some sample's address, stack or branches */
};

/* The kernel first, then by path and id. The same path and id come once. */
typedef VECTOR(struct inventory_entry) inventory;

/*
 * Reads the rest of the recording. With `resolves` its samples are placed and named as far as
 * engine_set_detail() says; otherwise nothing is hit.
 */
MUST_USE struct error *inventory_take(struct engine *engine, bool resolves, inventory *entries);
