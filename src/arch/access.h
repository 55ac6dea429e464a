/*
 * Computes which memory an instruction touched from the registers of a sample. For x86-64 and aarch64 on any
 * host.
 *
 * A timer interrupt waits for the slow instruction to finish, so the access that took the time is that of the
 * instruction before the sampled address. It is known only if no other instruction can have come before, and
 * if the registers that made the address still hold their values, or those that they were made from. Both
 * follow from a sweep over the function.
 */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

/* Why a sample has no address. */
enum access_doubt {
	DOUBT_NONE,
	DOUBT_NO_MEMORY, /* the instruction touches none */
	DOUBT_BRANCH_TARGET, /* also a function's start, and the return from a call */
	DOUBT_OVERWRITTEN, /* a register of the address has changed since */
	DOUBT_UNSUPPORTED, /* a gather, a scalable vector, an unknown segment; code that follows data */
	DOUBT_NO_CODE,
	DOUBT_NO_REGISTERS,
	DOUBT_KERNEL,
	DOUBT_NO_ADDRESS, /* the event gave none */
	DOUBT_COUNT
};

enum access_flags {
	ACCESS_READ = 1,
	ACCESS_WRITE = 2,
	ACCESS_ATOMIC = 4,
	ACCESS_THREAD_LOCAL = 8 /* the address counts from the thread pointer, which no sample has */
};

enum index_width {
	INDEX_64,
	INDEX_UNSIGNED_32,
	INDEX_SIGNED_32
};

enum {
	ABSENT_REGISTER = 0xff
};

/* base + (index << shift) + displacement. Registers have perf's numbers. */
struct memory_operand {
	int64_t displacement;
	uint8_t base, index, shift;
	uint8_t index_width;
	uint8_t counter; /* a register that must not be 0, for a repeated string instruction */
	uint8_t size; /* in bytes, at most 128 */
	uint8_t flags;
	bool is_relative; /* the sampled address is added */
	bool wraps; /* at 32 bits */
};

struct access_recipe {
	enum access_doubt doubt;
	struct memory_operand operand; /* its size and flags also hold with DOUBT_OVERWRITTEN */
	uint8_t distance; /* from the instruction's start to the sampled address */
	uint64_t jump_registers; /* one of these that holds the sampled address has led there */
};

/* As a sample has them: one word for each bit of `present`, which has perf's numbers. */
struct register_values {
	uint64_t present;
	const uint8_t *values;
	bool swapped;
};

/* 0 for a register that is not present. */
static inline uint64_t register_value(const struct register_values *registers, unsigned number)
{
	if (number == ABSENT_REGISTER || !(registers->present >> number & 1))
		return 0;

	/* Masks have few gaps, and counting bits is a library call on plain x86-64. */
	size_t index = number;

	for (uint64_t gaps = ~registers->present & ((1ULL << number) - 1); gaps; gaps &= gaps - 1)
		index--;
	return load_u64(registers->values + 8 * index, registers->swapped);
}

/* aarch64 ignores the top byte of a user's pointer. */
static inline uint64_t access_untagged(enum arch arch, uint64_t address)
{
	return arch == ARCH_AARCH64 && !(address >> 55 & 1) ? address << 8 >> 8 : address;
}

/* A word of the stack frame that is written once, before the function's first branch. */
struct fixed_slot {
	int32_t displacement;
	uint32_t store; /* the offset of that instruction */
	uint64_t written; /* the registers that any later instruction changes */
};

enum {
	MAX_FIXED_SLOTS = 8
};

/* What the sweep found. `code` stays the caller's. */
struct code_sweep {
	enum arch arch;
	const uint8_t *code;
	size_t size;
	uint8_t *marks; /* one for each byte */
	uint64_t address; /* of the code; only its place in a 4 KB page matters */
	uint64_t jump_registers;
	bool has_cold_part; /* a conditional branch leaves the function, the first one for `cold_offset` */
	int64_t cold_offset;
	bool jumps_through_table; /* so that any instruction may be a target */

	bool has_slots; /* they are looked for when first needed */
	uint8_t slot_count;
	struct fixed_slot slots[MAX_FIXED_SLOTS];
};

static inline bool access_is_decodable(enum arch arch)
{
	return arch == ARCH_X86_64 || arch == ARCH_AARCH64;
}

unsigned access_stack_register(enum arch arch);

/* Set the first five members. `marks` has `size` bytes of zeros. */
void code_sweep_run(struct code_sweep *sweep);

/* Adds the branches back from a part of the function that lies `distance` bytes from its start. */
void code_sweep_add_part(struct code_sweep *sweep, const uint8_t *code, size_t size, int64_t distance);

/* For a sample that was taken with `offset` as the next instruction. */
struct access_recipe access_before(struct code_sweep *sweep, size_t offset);

/* For an event that names the instruction itself. Only the size and the flags are of use. */
struct access_recipe access_at(enum arch arch, const uint8_t *code, size_t size);

/* Whether the event that a watchpoint raises comes after the access. */
static inline bool access_traps_afterwards(enum arch arch)
{
	return arch == ARCH_X86_64 || arch == ARCH_I386;
}

enum {
	GUESS_REACH = 32,
	MAX_GUESSES = 24
};

/*
 * Without a function's bounds: every operand that access_before() might choose for `offset`, among wrong
 * ones. `code` should hold GUESS_REACH bytes on either side. Returns their number.
 */
size_t access_guess(enum arch arch, const uint8_t *code, size_t size, size_t offset,
		    struct access_recipe guesses[MAX_GUESSES]);

enum access_doubt access_address(const struct access_recipe *recipe, const struct register_values *registers,
				 uint64_t sampled, uint64_t *address);
