/*
 * The interpreted functions that samples refer to by number. The key of such a frame has an OBJECT_MANAGED,
 * and as its offset the function's number and the line, as in a MANAGED_FUNCTION word.
 *
 * Zeroed, the table is empty and ready. Any number of threads may read while none adds.
 */
#pragma once

#include "timeline/object.h"

struct managed_function {
	const struct object *object; /* NULL if its chunk was damaged */
	const char *language, *symbol;
	const char *file; /* or NULL */
	uint32_t first_line; /* or 0 */
	bool is_label;
};

struct managed_functions {
	VECTOR(struct managed_function) all;
	struct interner texts;
};

/* Takes the function that the record brings, if any. Records come in the order of the file. */
MUST_USE struct error *managed_functions_take(struct managed_functions *functions, struct objects *objects,
					      const struct record *record);

/* Returns NULL if the recording lacks the function. */
static inline const struct managed_function *managed_function_at(const struct managed_functions *functions,
								 uint64_t offset)
{
	const struct managed_function *function =
		offset >> 32 < functions->all.count ? &functions->all.items[offset >> 32] : NULL;

	return function && function->object ? function : NULL;
}

void managed_functions_free(struct managed_functions *functions);
