/*
 * Calls that name their target in the instruction, for x86-64, i386 and aarch64. No disassembler is needed.
 */
#pragma once

#include "arch/arch.h"

enum {
	DIRECT_CALL_MAX_SIZE = 5
};

/* 0 for another architecture. */
size_t direct_call_size(enum arch arch);

/* Whether `code`, which lies at `address` and has direct_call_size() bytes, is such a call. */
bool direct_call_read(enum arch arch, const uint8_t *code, uint64_t address, uint64_t *target);

/*
 * The offset of the first call to `target` from offset `from` on, or `size`. On x86 the bytes could be the
 * inside of other instructions, but all five would have to match by chance.
 */
size_t direct_call_find(enum arch arch, const uint8_t *code, size_t size, uint64_t address, uint64_t target,
			size_t from);
