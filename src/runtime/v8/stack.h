/*
 * Lists a thread's frames, which is all that needs it to stand still. V8's code keeps a chain of frame
 * pointers. Each call from C++ into JavaScript starts one with an entry frame, which notes where the chain
 * before it was left for C++; the isolate notes that for the innermost.
 */
#pragma once

#include "runtime/v8/code.h"

struct v8_frame {
	uint64_t address;
	bool is_return;
	bool is_whole; /* its fixed slots are all pushed */
	struct v8_clues clues;
	uint64_t bytecode;
	uint32_t bytecode_offset; /* these two only in an interpreted frame */

	/* Set in the last frame of a segment, as for walk_end_at_caller(). */
	bool is_last;
	uint64_t segment_start;
	struct native_caller caller;
};

/* Appends to `frames`, and stops after one more than a walk can hold. */
MUST_USE bool v8_read_stack(struct v8_walk *v8, struct buffer *frames);
