/*
 * The machine frames of YJIT and ZJIT. Their code keeps Ruby's control frames, so those name it. But it has
 * no unwind tables, so the walk says where its frames begin and end. Each call of the loop has at most one
 * stretch of them, just under the loop's own frames.
 */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/walk.h"

struct ruby_jit {
	struct runtime_walk *walk;
	uint64_t first_code; /* YJIT's exit or ZJIT's entry; 0 without a JIT */
	uint64_t start, end;
	bool is_zjit;
};

struct ruby_jit_frames {
	uint64_t stack_pointer; /* 0 if the thread was interrupted in them */
	struct native_caller caller;
};

struct ruby_jit ruby_jit_around(struct runtime_walk *walk, uint64_t first_code, bool is_zjit);

static inline bool ruby_jit_contains(const struct ruby_jit *jit, uint64_t address)
{
	return address >= jit->start && address < jit->end && !ruby_is_in_binary(jit->walk->layout, address);
}

/* Whether the generated code that was interrupted is still setting up the current control frame. */
bool ruby_jit_is_pushing(const struct ruby_jit *jit, uint64_t frame);

/* Searches the machine stack from `low`, which is the stack pointer or a tag, to the next tag of a loop. */
bool ruby_jit_find_frames(const struct ruby_jit *jit, uint64_t low, uint64_t tag,
			  struct ruby_jit_frames *frames);
