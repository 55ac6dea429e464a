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

/* From what `uname -m` prints. */
enum arch arch_from_name(const char *name);
enum arch arch_from_elf_machine(unsigned machine);
enum arch arch_native(void);

/* A 64-bit machine runs 32-bit tasks too. */
enum arch arch_of_task(enum arch machine, bool is_32_bit);

/* The lower-case name of a bit in perf's register masks ("ax", "x29"), or NULL. */
const char *arch_register_name(enum arch arch, unsigned perf_register);
