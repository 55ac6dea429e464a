/*
 * From a control frame to its function and line.
 *
 * No address identifies code, since the collector frees and moves it. But each definition of a method has a
 * serial number that is never used again, and keeps its bytecode and that of its blocks alive and in place.
 * So what is in a method is remembered under that number. Anything else, such as a file's top level or a
 * string that is evaluated, is read anew in each walk.
 */
#pragma once

#include "runtime/ruby/object.h"
#include "runtime/walk.h"

struct ruby_frame {
	uint64_t iseq, env, jit_return;
	uint64_t instruction; /* an address within the current one; 0 if it is not known */
	uint32_t flags; /* of the environment */
};

struct ruby_place {
	const struct runtime_function *function;
	uint64_t line;
};

/* Returns false if the frame's parts do not belong together, as while it is being pushed. */
bool ruby_place_of(struct runtime_walk *walk, const struct ruby_frame *frame, struct ruby_place *place);

/* Returns the one function of the instance that is like this, or NULL. It uses the walk's scratch[0]. */
const struct runtime_function *ruby_function(struct runtime_walk *walk, struct runtime_function function);

/* Returns the line of the word at `position` in an iseq's bytecode, or 0. */
uint32_t ruby_line_at(struct ruby_heap heap, uint64_t body, uint64_t position);
