/*
 * How an architecture's ABI and kernel lay out call frames. Registers go by their DWARF numbers; the
 * program counter, which has none on aarch64, follows the general registers.
 */
#pragma once

#include "arch/arch.h"

enum {
	FRAME_REGISTERS = 33
};

/* The data of all supported architectures is little-endian. As `swapped` in base/cursor.h. */
#define FRAME_DATA_SWAPPED (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)

struct frame_convention {
	uint8_t word; /* the size of an address */
	uint8_t stack_pointer, frame_pointer;
	uint8_t program_counter; /* the highest number */
	uint8_t return_column; /* the link register, or where CFI describes the return address */
	uint8_t system_call_result;
	uint64_t callee_saved; /* a bit for each */
	uint8_t arguments[8], argument_count; /* the integer registers, in order */
	uint8_t first_vector; /* xmm0 or v0 */

	/* For each register, its bit in perf's masks. */
	uint8_t perf_register[FRAME_REGISTERS];

	/* From the stack pointer at the sigreturn trampoline to the alternate stack's `stack_t`. */
	uint16_t signal_stack;

	/* From there too, to the interrupted registers; and for each register, its index among those. */
	uint16_t signal_registers;
	uint8_t signal_slot[FRAME_REGISTERS];
};

/* NULL unless both the architecture's frames and its way of passing arguments are known. */
const struct frame_convention *frame_convention(enum arch arch);

/* NULL for an architecture that cannot be unwound. That of i386 has no `arguments`, and of its two signal
 * frames only `signal_slot`. */
const struct frame_convention *unwind_convention(enum arch arch);
