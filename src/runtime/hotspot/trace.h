/*
 * Finds the caller of generated code that may be anywhere in building or removing its frame, or have
 * registers pushed. The instructions are followed, for their effect on the stack alone, until the code
 * returns or is in the body of a compiled method, whose frame has a fixed size.
 */
#pragma once

#include "runtime/hotspot/code_blob.h"

enum {
	TRACE_REGISTERS = 32,
	TRACE_MAX_STORES = 40
};

/* One frame, as its three registers. */
struct frame_place {
	uint64_t pc, sp, fp;
};

/*
 * Follows the code from `place` within the blob's range. `registers` are those of the sampled frame, and NULL
 * for any other. With `is_adapter`, the code ends by passing the caller's stack pointer to the interpreter.
 */
bool trace_to_caller(struct runtime_walk *walk, const struct code_blob *blob, struct frame_place place,
		     const struct frame_state *registers, bool is_adapter, struct frame_place *caller);

/* Whether the instruction before `address` calls code that is not generated. */
bool trace_follows_native_call(struct runtime_walk *walk, uint64_t address);

/* aarch64 may sign a return address in its upper bits. */
static inline uint64_t without_signature(uint64_t address)
{
	return address & ((1ULL << 48) - 1);
}

/* The rest is between trace.c and the instruction sets. */

enum trace_step {
	STEP_NEXT,
	STEP_BRANCH, /* to `target` or the next */
	STEP_JUMP,
	STEP_CALL, /* `target` is 0 if it is not known */
	/* The instruction after each of the rest belongs to other code. */
	STEP_RETURN, /* to `target` */
	STEP_JUMP_AWAY, /* to an address that is not known */
	STEP_TRAP,
	STEP_LOST
};

/* Registers go by their DWARF numbers. Those that do not bear on the stack may be out of date. */
struct trace_path {
	uint64_t pc, target;
	uint64_t registers[TRACE_REGISTERS];
	uint32_t popped; /* a bit for each register that was last set by a pop */
	uint32_t store_count;
	struct {
		uint64_t address, value;
	} stores[TRACE_MAX_STORES];
};

uint64_t trace_load(struct runtime_walk *walk, const struct trace_path *path, uint64_t address);
enum trace_step trace_store(struct trace_path *path, uint64_t address, uint64_t value);

/* These follow one instruction, and leave `pc` at the next. */
enum trace_step trace_step(struct runtime_walk *walk, struct trace_path *path);
enum trace_step trace_step_x86(struct runtime_walk *walk, struct trace_path *path);
enum trace_step trace_step_aarch64(struct runtime_walk *walk, struct trace_path *path);
