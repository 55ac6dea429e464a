/*
 * What one instruction does to the flow of control and, on x86-64, to the general registers and to memory.
 * Registers go by their DWARF numbers. Only the program links this.
 */
#pragma once

#include "arch/arch.h"
#include "arch/flow.h"

enum {
	NO_REGISTER = UINT8_MAX
};

/* Below these are x86's own sixteen codes. */
enum {
	CONDITION_ALWAYS = 16,
	CONDITION_UNKNOWN
};

struct effect {
	uint8_t size; /* 0 for bytes that are no instruction */
	uint8_t flow;
	uint8_t condition; /* of a direct branch or jump on x86-64 */
	uint16_t written; /* a bit for each register */
	uint64_t target; /* of a direct call, branch or jump; else 0 */

	/* The operand in memory, if its address is a register plus a constant. */
	uint8_t base; /* or NO_REGISTER */
	bool stores, takes_address;
	uint16_t width;
	int32_t displacement;

	/* For a plain move, its registers. The side that is in memory has NO_REGISTER. */
	uint8_t from, to, moved;
	bool keeps_low_bit; /* it is an AND with 1, which leaves a bool as it is */
};

/* For x86-64 and aarch64. */
struct effect effect_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address);

/* Whether a branch is taken, given x86's flags register. */
bool effect_condition_holds(unsigned condition, uint64_t flags);
