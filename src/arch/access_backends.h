/* One instruction, as far as arch/access.c needs to know it. */
#pragma once

#include "arch/access.h"

enum instruction_flow {
	FLOW_ON,
	FLOW_BRANCH, /* goes on, or to its target */
	FLOW_AWAY, /* the next instruction is reached from elsewhere: a jump, a call, a return */
	FLOW_TABLE /* likewise, and its target is read from an array */
};

struct instruction {
	uint8_t size;
	enum instruction_flow flow;
	bool has_target;
	int64_t target; /* from the instruction's start */
	uint8_t jump_register;
	bool is_fence; /* waits for earlier stores */
	bool fuses; /* retires together with a branch that follows */
	uint64_t written; /* registers, less a base whose step `operand` undoes */
	uint64_t stepped; /* that base */
	enum access_doubt doubt;
	struct memory_operand operand; /* by the registers afterwards; a relative one counts from the start */
};

static inline struct instruction plain_instruction(uint8_t size)
{
	return (struct instruction){
		.size = size,
		.jump_register = ABSENT_REGISTER,
		.doubt = DOUBT_NO_MEMORY,
		.operand = { .base = ABSENT_REGISTER, .index = ABSENT_REGISTER, .counter = ABSENT_REGISTER },
	};
}

static inline uint64_t register_bit(uint8_t number)
{
	return number == ABSENT_REGISTER ? 0 : 1ULL << number;
}

enum {
	X86_STACK_REGISTER = 7,
	AARCH64_STACK_REGISTER = 31
};

/* False for bytes that are no instruction. */
MUST_USE bool x86_instruction(const uint8_t *code, size_t size, struct instruction *instruction);

/* Faster, and tells only the size and where the instruction may lead. */
MUST_USE bool x86_instruction_flow(const uint8_t *code, size_t size, struct instruction *instruction);

MUST_USE bool aarch64_instruction(const uint8_t *code, size_t size, struct instruction *instruction);
