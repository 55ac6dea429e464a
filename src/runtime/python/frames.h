/* Follows the chain of a thread state's frames, and finds the call of the loop that runs each. */
#pragma once

#include "runtime/python/layout.h"
#include "runtime/python/pieces.h"

enum {
	PYTHON_MAX_PROLOGUE_SIZE = 1024, /* of the loop, up to where it has linked its frame */
	PYTHON_MAX_ROOT_OFFSET = 2048 /* in a thread state, of its root cframe or base frame */
};

/* The walk's PYTHON_SCRATCH_FRAMES holds these, the innermost first. */
struct python_frame {
	uint64_t code;
	uint64_t anchor; /* 0 if it is not known */
	int32_t offset; /* of its instruction, in bytes; negative before the first */
	bool ends_segment;
	bool is_compiled; /* the JIT's code stores its place only now and then, so the line is not known */
	bool may_be_incomplete; /* it is left out unless it has started */
};

static inline struct python_frame *python_frames(const struct runtime_walk *walk, size_t *count)
{
	*count = walk->scratch[PYTHON_SCRATCH_FRAMES].size / sizeof(struct python_frame);
	return (struct python_frame *)walk->scratch[PYTHON_SCRATCH_FRAMES].bytes;
}

/*
 * More frames than fit a walk show that the stack is too deep. Some are left out later, and since 3.13 every
 * second one may be a shim.
 */
static inline bool python_has_room(const struct runtime_walk *walk)
{
	size_t limit =
		(((const struct python_layout *)walk->layout)->minor < 13 ? 1 : 2) * WALK_MAX_FRAMES + 16;

	return walk->scratch[PYTHON_SCRATCH_FRAMES].size <= limit * sizeof(struct python_frame);
}

static inline bool python_is_in_prologue(const struct runtime_walk *walk)
{
	return walk->program_counter - ((const struct python_layout *)walk->layout)->loop <
	       PYTHON_MAX_PROLOGUE_SIZE;
}

static inline bool python_is_in_state(uint64_t state, uint64_t address)
{
	return address - state < PYTHON_MAX_ROOT_OFFSET;
}

/* Brent's method of finding a cycle in a chain. It starts zeroed. */
struct python_cycle_check {
	uint64_t mark, steps;
};

static inline bool python_is_cycle(struct python_cycle_check *check, uint64_t address)
{
	bool is_cycle = address == check->mark;

	check->steps++;
	if (!(check->steps & (check->steps - 1)))
		check->mark = address;
	return is_cycle;
}

/* These append a state's frames, up to 3.10 and from 3.11 on. They return false if the chain is broken. */
bool python_read_frame_objects(struct runtime_walk *walk, uint64_t state);
bool python_read_interpreter_frames(struct runtime_walk *walk, uint64_t state);
