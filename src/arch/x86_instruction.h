/*
 * Splits an x86 instruction into its fields, without knowing what it does. The unwinder needs no more, and
 * libsonde links no disassembler.
 */
#pragma once

#include "arch/arch.h"

enum x86_map {
	X86_MAP_PLAIN,
	X86_MAP_0F,
	X86_MAP_0F38,
	X86_MAP_0F3A
};

/* Registers go by their numbers in the encoding: ax, cx, dx, bx, sp, bp, si, di, r8 and so on. */
enum {
	X86_SP = 4,
	X86_BP = 5,
	X86_NONE = UINT8_MAX
};

/* On x86-64, for a number below 16. */
static inline uint8_t x86_dwarf_number(unsigned number)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

	return numbers[number];
}

struct x86_instruction {
	uint8_t size; /* 0 if the bytes run out, or are no instruction that a compiler or a JIT emits */
	uint8_t map, opcode;
	bool is_whole_word; /* its general registers are used at the width of an address */
	bool is_16_bit;

	uint8_t reg; /* from ModRM, where it may instead extend the opcode; or X86_NONE */
	/* the register that ModRM or the opcode's low bits name in place of memory; or X86_NONE */
	uint8_t rm;
	uint8_t base; /* if the memory operand is just this register plus `displacement`; or X86_NONE */
	int32_t displacement;
	int32_t immediate; /* if it has 1 or 4 bytes */
};

struct x86_instruction x86_instruction_read(const uint8_t *code, size_t size, bool is_64_bit);
