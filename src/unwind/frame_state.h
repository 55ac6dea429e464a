/* What is known of a thread in one of its frames: some registers, and the copy of its stack. */
#pragma once

#include "arch/frame_convention.h"
#include "base/cursor.h"

/* Why a value cannot be had. */
enum frame_fault {
	FAULT_NONE,
	FAULT_ABOVE_COPY,
	FAULT_BELOW_COPY,
	FAULT_UNKNOWN_REGISTER,
	FAULT_BAD_RULE,

	/* Only of a variable. */
	FAULT_OPTIMISED_OUT,
	FAULT_VECTOR_REGISTER,
	FAULT_ENTRY_VALUE,
	FAULT_NO_FRAME,
};

struct frame_state {
	uint64_t known; /* a bit for each register */
	uint64_t registers[FRAME_REGISTERS];

	const uint8_t *stack;
	uint64_t stack_start, stack_size;

	uint64_t sampled; /* the registers that were known in the first frame */
	bool is_32_bit;
};

static inline enum frame_fault frame_state_register(const struct frame_state *state, uint64_t number,
						    uint64_t *value)
{
	if (UNLIKELY(number >= FRAME_REGISTERS || !(state->known >> number & 1)))
		return FAULT_UNKNOWN_REGISTER;
	*value = state->registers[number];
	return FAULT_NONE;
}

static inline void frame_state_set(struct frame_state *state, unsigned number, uint64_t value)
{
	state->registers[number] = value;
	state->known |= 1ULL << number;
}

/* From a sample, which has 8 bytes for each bit of perf's `mask`. */
static inline void frame_state_take_registers(struct frame_state *state,
					      const struct frame_convention *convention, uint64_t mask,
					      const uint8_t *bytes)
{
	uint64_t values[64];

	for (uint64_t left = mask; left; left &= left - 1, bytes += 8)
		values[__builtin_ctzll(left)] = load_u64(bytes, FRAME_DATA_SWAPPED);
	for (unsigned number = 0; number <= convention->program_counter; number++) {
		unsigned bit = convention->perf_register[number];

		if (mask >> bit & 1)
			frame_state_set(state, number,
					convention->word == 4 ? (uint32_t)values[bit] : values[bit]);
	}
	state->sampled = state->known;
	state->is_32_bit = convention->word == 4;
}

/* `size` is from 1 to 8. */
static inline enum frame_fault frame_state_load_sized(const struct frame_state *state, uint64_t address,
						      size_t size, uint64_t *value)
{
	uint64_t offset = address - state->stack_start;
	uint8_t bytes[8] = { 0 };

	if (UNLIKELY(offset >= state->stack_size || size > state->stack_size - offset))
		return address < state->stack_start ? FAULT_BELOW_COPY : FAULT_ABOVE_COPY;
	memcpy(bytes, state->stack + offset, size);
	*value = load_u64(bytes, FRAME_DATA_SWAPPED);
	return FAULT_NONE;
}

/* Loads a word. */
static inline enum frame_fault frame_state_load(const struct frame_state *state, uint64_t address,
						uint64_t *value)
{
	if (UNLIKELY(state->is_32_bit))
		return frame_state_load_sized(state, address, 4, value);
	return frame_state_load_sized(state, address, 8, value);
}
