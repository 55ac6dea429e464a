/*
 * Three kinds of number name one instruction, and mixing them up names the wrong function:
 *
 *	runtime address --(mapping: start, page offset)--> file offset --(program header)--> ELF address
 *
 * Each has its own type, so the compiler refuses the mix-up.
 */
#pragma once

#include <stdint.h>

/* Where something lay in a process or in the kernel while it ran. */
struct runtime_address {
	uint64_t value;
};

/* A position in the file that was mapped. */
struct file_offset {
	uint64_t value;
};

/* An address as the binary's own symbol table, DWARF and unwind tables give it. */
struct elf_address {
	uint64_t value;
};

#define RUNTIME_ADDRESS(number) ((struct runtime_address){ (number) })
#define FILE_OFFSET(number) ((struct file_offset){ (number) })
#define ELF_ADDRESS(number) ((struct elf_address){ (number) })
