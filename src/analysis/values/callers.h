/*
 * One sample's frames, and the entry values that its callers' call sites give.
 *
 * A call site tells what was passed only if that call is what entered the function. So its callee must be
 * this very function, and no chain of tail calls may lead from the function back into it.
 */
#pragma once

#include "analysis/values/points.h"

enum {
	VALUE_FRAMES = 6 /* an entry value can be stated in terms of the caller's own */
};

struct value_frame {
	struct value_callers *owner;
	struct value_point *point;
	struct location_frame location;
};

/* Set `points`, and zero the rest. */
struct value_callers {
	struct value_points *points;
	MAP(struct symbol_addresses *) symbols; /* by the address of the image */

	/* Of the current sample. */
	const struct sample *sample;
	struct viewpoint from;
	struct frame_state leaf, states[VALUE_FRAMES];
	struct value_frame frames[VALUE_FRAMES];
	struct runtime_address returns[VALUE_FRAMES];
	size_t count; /* of `frames`, which are looked up only as they are needed */
	size_t depth; /* of `states` and `returns`; 0 until the stack is unwound */
	bool is_at_entry;
	bool used_call_site; /* for the owner to clear */
	struct error *error; /* from within an evaluation, for the owner to take */
};

/* Starts on a sample whose registers are in `leaf`, and stand at `address`. */
void value_callers_start(struct value_callers *callers, const struct sample *sample, struct viewpoint from,
			 struct value_point *point, uint64_t address);

/* The frame above `frame`, or NULL. */
const struct value_frame *value_caller_of(const struct value_frame *frame);

void value_callers_free(struct value_callers *callers);
