/*
 * Before Node 25, Maglev's code has no table of positions. But each of its calls has a safepoint, whose
 * translation tells the deoptimizer which interpreted frames the call stands in.
 */
#pragma once

#include "runtime/v8/code.h"

/* One function at one call. A call's frames follow each other, from the outermost inwards. */
struct v8_site_frame {
	uint32_t return_offset, exit; /* of the call: where it returns to, and its number among the exits */
	uint32_t literal; /* which of the code's literals is the function */
	int32_t bytecode_offset;
};

typedef VECTOR(struct v8_site_frame) v8_site_frames;

/* `data` is the code's DeoptimizationData. Returns false unless all of it makes sense. */
MUST_USE bool v8_read_call_sites(struct v8_walk *v8, const struct v8_code *code, uint64_t data,
				 v8_site_frames *frames);
