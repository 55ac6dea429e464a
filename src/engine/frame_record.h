/*
 * Whether the code at a frame has linked a record of its own into the chain of frame pointers. The answer
 * comes from .eh_frame alone: code that has none there, as Go's and most JITs', is taken to keep its record.
 */
#pragma once

#include "engine/direct_calls.h"

/* Those with RECORD_SOUND need no second look. */
enum frame_record {
	RECORD_UNCHECKED = 0,
	RECORD_SOUND = 1,
	RECORD_GENERATED = 2 | RECORD_SOUND, /* JIT code, which only the chain after it can give away */
	RECORD_OUTERMOST = 4 | RECORD_SOUND, /* it has none, but only calls `main` or a thread's function */
	RECORD_NONE = 6,
	RECORD_IN_LINK_REGISTER = 8, /* it has none, and its return address is still in that register */
	RECORD_NOT_CODE = 10,
	RECORD_PLANTED = 12 /* the root of a fiber, whose frame pointer is left over from another stack */
};

enum {
	SOUND_RANGES = 1024
};

/* Offsets that have a record throughout. Most frames lie in a range that an earlier one has shown. */
struct sound_range {
	const struct object *object;
	uint64_t start, end;
};

MUST_USE struct error *frame_record_of(struct worker *worker, const struct frame_key *key,
				       enum frame_record *record);

/* Whether the tables show a record anywhere in a function of a binary. */
MUST_USE struct error *frame_record_in_function(struct worker *worker, struct function_range function,
						bool *has_record);
