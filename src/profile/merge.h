/*
 * The sum of several profiles, each with a dictionary of its own. What they have in common is stored once, so
 * memory grows with what is distinct, and not with their number.
 *
 * Events of one name are one event. The clock of the sum is the wall clock.
 */
#pragma once

#include "profile/builder.h"

/* Where a frame of the sum was first seen. */
struct frame_origin {
	uint32_t part, frame;
};

/* Zeroed, it is ready. */
struct profile_merge {
	struct dictionary dictionary; /* of the sum */
	VECTOR(struct frame_origin) origins; /* by frame */
	MAP(struct object *) objects;

	/* Only for adding. */
	struct profile_builder builder;
	MAP(struct jit_function *) jit_functions;
	struct interner frames;
};

/*
 * `part` is of one recording, and has the same labels each time. Nothing of it is needed afterwards. `sum`
 * starts zeroed, and is the same for every call.
 */
MUST_USE struct error *profile_merge_add(struct profile_merge *merge, const struct profile *part,
					 struct profile *sum, struct notes *notes);

/* After the last part, also after an error. */
void profile_merge_finish(struct profile_merge *merge);

void profile_merge_free(struct profile_merge *merge);
