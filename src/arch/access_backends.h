/* One instruction, as far as arch/access.c needs to know it. */
#pragma once

#include "arch/access.h"
#include "arch/flow.h"

/* A plain move of 64 bits, or arithmetic that an address can hold. */
enum transfer_kind {
	TRANSFER_NONE,
	TRANSFER_SUM, /* `sum`, by the registers beforehand, goes to the register */
	TRANSFER_PAGE, /* likewise, but it counts from the start of the instruction's 4 KB page */
	TRANSFER_LOAD, /* the memory operand goes to the register */
	TRANSFER_STORE
};

struct instruction {
	uint8_t size;
	enum flow flow; /* FLOW_NEXT also for padding and for a system call */
	bool has_target;
	int64_t target; /* from the instruction's start */
	uint8_t jump_register;
	bool jumps_through_table;
	bool is_fence; /* waits for earlier stores */
	bool fuses; /* retires together with a branch that follows */
	uint64_t written; /* registers, less a base whose step `operand` undoes */
	uint64_t stepped; /* that base */
	enum access_doubt doubt;
	struct memory_operand operand; /* by the registers afterwards; a relative one counts from the start */

	bool calls; /* other code runs, and comes back */
	uint8_t transfer, transferred; /* the second is the register */
	struct memory_operand sum;
	uint64_t used; /* x86: registers whose values go into a result, and not just into an address */
};

static inline struct instruction plain_instruction(uint8_t size)
{
	return (struct instruction){
		.size = size,
		.jump_register = ABSENT_REGISTER,
		.doubt = DOUBT_NO_MEMORY,
		.operand = { .base = ABSENT_REGISTER, .index = ABSENT_REGISTER, .counter = ABSENT_REGISTER },
		.sum = { .base = ABSENT_REGISTER, .index = ABSENT_REGISTER },
	};
}

static inline uint64_t register_bit(uint8_t number)
{
	return number == ABSENT_REGISTER ? 0 : 1ULL << number;
}

enum {
	X86_FRAME_REGISTER = 6,
	X86_STACK_REGISTER = 7,
	AARCH64_STACK_REGISTER = 31
};

enum {
	MARK_START = 1,
	MARK_TARGET = 2
};

static inline uint64_t operand_registers(const struct memory_operand *operand)
{
	return register_bit(operand->base) | register_bit(operand->index);
}

/* Moves `*at` to the one instruction that can have run before it. */
enum access_doubt code_sweep_step_back(const struct code_sweep *sweep, size_t *at,
				       struct instruction *instruction);

/*
 * Restates the operand of the instruction at `at` without the registers in `lost`, by the instructions that
 * set those. A relative result counts from `at`. False, with nothing changed, if that cannot be done.
 */
MUST_USE bool access_trace(struct code_sweep *sweep, size_t at, uint64_t lost,
			   struct memory_operand *operand);

/* False for bytes that are no instruction. */
MUST_USE bool x86_instruction(const uint8_t *code, size_t size, struct instruction *instruction);

/* Faster, and tells only the size and where the instruction may lead. */
MUST_USE bool x86_instruction_flow(const uint8_t *code, size_t size, struct instruction *instruction);

MUST_USE bool aarch64_instruction(const uint8_t *code, size_t size, struct instruction *instruction);
