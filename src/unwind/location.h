/*
 * Reads a variable through its DWARF location description: registers, memory, computed values, constants
 * and pieces of each. Whatever reaches beyond one frame's state is asked of the caller.
 */
#pragma once

#include "image/routine.h"
#include "unwind/frame_state.h"

enum {
	DATUM_SIZE = 32
};

/* The first bytes of a variable, in the little-endian order of the supported architectures. */
struct datum {
	uint8_t bytes[DATUM_SIZE];
	uint32_t known; /* a bit for each byte; the others are 0 */
};

/* What a function was passed in a register or, if that is NO_ID, for a parameter that its clone lacks. */
struct entry_query {
	uint32_t register_number;
	struct parameter_id parameter;
};

struct location_frame {
	const struct frame_state *state;
	uint32_t last_register; /* those with higher numbers are vector registers, which the kernel does not
				   sample */
	uint64_t bias; /* what runtime addresses are beyond those in the DWARF */
	uint64_t cfa; /* or 0 */
	struct location base; /* the function's frame base */

	/* Gives FAULT_NONE or FAULT_ENTRY_VALUE. May be NULL. */
	enum frame_fault (*entry_value)(void *context, struct entry_query query, uint64_t *value);
	void *context;

	/* Gives the low half of a vector register, where the thread was stopped for that. May be NULL. */
	bool (*vector)(void *vectors, uint32_t number, uint64_t *value);
	void *vectors;
};

/* `size` is at most DATUM_SIZE. Returns the first fault; other pieces may be known all the same. */
enum frame_fault location_read(const struct location *location, const struct location_frame *frame,
			       size_t size, struct datum *datum);

/* For an expression that gives a number, as those of call sites do. */
enum frame_fault location_compute(const struct location *location, const struct location_frame *frame,
				  uint64_t *value);

/* A place on the stack, as an offset from a register or, if that is NO_ID, from the CFA. */
struct stack_slot {
	uint32_t base;
	int64_t offset;
};

/* Whether the location starts from such a place. */
bool location_stack_base(const struct location *location, const struct location *frame_base,
			 struct stack_slot *slot);

/* Whether it is just that place. */
bool location_is_slot(const struct location *location, const struct location *frame_base,
		      struct stack_slot *slot);

/* Sets `size` bytes at `offset` to the low ones of `value`. */
static inline void datum_set(struct datum *datum, size_t offset, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size && i < sizeof(value) && offset + i < DATUM_SIZE; i++) {
		datum->bytes[offset + i] = value >> 8 * i;
		datum->known |= 1U << (offset + i);
	}
}

/* Sets them from the stack copy. */
enum frame_fault datum_load(struct datum *datum, size_t offset, size_t size, const struct frame_state *state,
			    uint64_t address);
