/* The bit fields of an aarch64 instruction. `width` is below 32. */
#pragma once

#include "base/common.h"

enum {
	ZERO_REGISTER = 31 /* in some fields it means the stack pointer */
};

static inline uint32_t field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	return (int64_t)field(word, low, width) - ((int64_t)field(word, low + width - 1, 1) << width);
}

/* In bytes, for B.cond, CBZ, CBNZ, TBZ and TBNZ; else 0. */
static inline int64_t conditional_distance(uint32_t word)
{
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return 4 * signed_field(word, 5, 19);
	return (word & 0x7e000000) == 0x36000000 ? 4 * signed_field(word, 5, 14) : 0;
}

/* In bytes: for ADR from the instruction, and for ADRP from the start of its page. */
static inline int64_t adr_distance(uint32_t word)
{
	return (signed_field(word, 5, 19) * 4 + field(word, 29, 2)) * (word >> 31 ? 4096 : 1);
}
