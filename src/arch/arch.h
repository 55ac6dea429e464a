/* The CPU families that a recording can come from, whatever machine reads it. */
#pragma once

#include "base/common.h"

enum arch {
	ARCH_UNKNOWN,
	ARCH_X86_64,
	ARCH_I386,
	ARCH_AARCH64,
	ARCH_ARM,
	ARCH_RISCV,
	ARCH_POWERPC,
	ARCH_S390
};

enum {
	MAX_INSTRUCTION_SIZE = 15 /* on any of them */
};

/* From what `uname -m` prints. */
enum arch arch_from_name(const char *name);
enum arch arch_from_elf_machine(unsigned machine);
enum arch arch_native(void);

/* A 64-bit machine runs 32-bit tasks too. */
enum arch arch_of_task(enum arch machine, bool is_32_bit);

/* An address within the call instruction that ends at a return address. */
static inline uint64_t arch_within_call(enum arch arch, uint64_t return_address)
{
	return return_address - (arch == ARCH_AARCH64 ? 4 : 1);
}

/* The lower-case name of a bit in perf's register masks ("ax", "x29"), or NULL. */
const char *arch_register_name(enum arch arch, unsigned perf_register);
