#include "arch/frame_convention.h"

#define BITS(first, last) ((2ULL << (last)) - (1ULL << (first)))
#define EIGHT_FROM(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7

/* DWARF's order is rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip. */
static const struct frame_convention x86_64 = {
	.word = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.program_counter = 16,
	.return_column = 16,
	.system_call_result = 0,
	.callee_saved = BITS(3, 3) | BITS(6, 6) | BITS(12, 15),
	.first_vector = 17,
	.arguments = { 5, 4, 1, 2, 8, 9 },
	.argument_count = 6,
	.perf_register = { 0, 3, 2, 1, 4, 5, 6, 7, EIGHT_FROM(16), 8 },
	.signal_stack = 16,
	.signal_registers = 40,
	.signal_slot = { 13, 12, 14, 11, 9, 8, 10, 15, EIGHT_FROM(0), 16 },
};

/* DWARF's order is eax, ecx, edx, ebx, esp, ebp, esi, edi, eip. */
static const struct frame_convention x86_32 = {
	.word = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.program_counter = 8,
	.return_column = 8,
	.system_call_result = 0,
	.callee_saved = BITS(3, 3) | BITS(5, 7),
	.perf_register = { 0, 2, 3, 1, 7, 6, 4, 5, 8 },
	.signal_slot = { 11, 10, 9, 8, 7, 6, 5, 4, 14 },
};

/* DWARF, perf and the signal frame agree on x0 to x30, sp, pc. A 128-byte siginfo precedes the ucontext. */
static const struct frame_convention aarch64 = {
	.word = 8,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.program_counter = 32,
	.return_column = 30,
	.system_call_result = 0,
	.callee_saved = BITS(19, 29),
	.first_vector = 64,
	.arguments = { EIGHT_FROM(0) },
	.argument_count = 8,
	.perf_register = { EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24), 32 },
	.signal_stack = 128 + 16,
	.signal_registers = 128 + 184,
	.signal_slot = { EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24), 32 },
};

const struct frame_convention *frame_convention(enum arch arch)
{
	if (arch == ARCH_X86_64)
		return &x86_64;
	return arch == ARCH_AARCH64 ? &aarch64 : NULL;
}

const struct frame_convention *unwind_convention(enum arch arch)
{
	return arch == ARCH_I386 ? &x86_32 : frame_convention(arch);
}
