/*
 * One instruction as a few operations on words: as much of its meaning as it takes to follow addresses
 * through a function. Registers go by their DWARF numbers. Arithmetic on 32 bits counts as if it did not
 * wrap, which holds for an index. For x86-64 and aarch64 on any host.
 */
#pragma once

#include "arch/arch.h"
#include "arch/flow.h"

enum {
	LIFT_SCRATCH = 32, /* holds a value within one instruction */
	LIFT_REGISTERS = 33,
	LIFT_NONE = UINT8_MAX,
	LIFT_MAX_OPERATIONS = 4
};

/* What a sum without registers counts from. */
enum sum_anchor {
	ANCHOR_NONE,
	ANCHOR_IMAGE, /* its constant is an ELF address */
	ANCHOR_THREAD
};

/* constant + scales[0] * registers[0] + scales[1] * registers[1]. A scale of 0 leaves its register out. */
struct sum {
	int64_t constant;
	int32_t scales[2];
	uint8_t registers[2];
	uint8_t anchor;
};

enum lifted_kind {
	LIFT_SET, /* the register becomes the sum */
	LIFT_LOAD, /* it becomes the `size` bytes at the sum */
	LIFT_STORE, /* `size` bytes at the sum become the register, or something else if that is LIFT_NONE */
	LIFT_SELECT, /* it becomes either of the sum's registers, times its scale */
	LIFT_PRODUCT, /* it becomes the product of the two */
	LIFT_MULTIPLE, /* it becomes some multiple of the sum's constant */
};

struct lifted_operation {
	struct sum sum;
	uint8_t kind, subject, size;
};

struct lifted {
	uint64_t target; /* of a direct call, branch or jump; else 0 */
	uint64_t clobbered; /* a bit for each register that has an unknown value after the operations */
	struct sum address; /* of the operand in memory, by the registers beforehand */
	uint8_t access_size; /* 0 without such an operand, or if its address is not a sum */
	bool is_stack_step; /* a push or pop, whose operand is no variable */
	uint8_t size, flow;
	uint8_t count;
	struct lifted_operation operations[LIFT_MAX_OPERATIONS]; /* in order */
};

static inline struct sum sum_of_register(uint8_t number, int64_t constant)
{
	return (struct sum){ constant, { number != LIFT_NONE }, { number } };
}

static inline void lifted_add(struct lifted *lifted, enum lifted_kind kind, uint8_t subject, uint8_t size,
			      struct sum sum)
{
	if (subject == LIFT_NONE && kind != LIFT_STORE)
		return;
	lifted->operations[lifted->count++] = (struct lifted_operation){ sum, kind, subject, size };
	if (kind != LIFT_STORE)
		lifted->clobbered &= ~(1ULL << subject);
}

/* Both return false for bytes that are no instruction. */
MUST_USE bool lift_x86(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted);
MUST_USE bool lift_aarch64(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted);
