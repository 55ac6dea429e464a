/* What the files that read x86-64 instructions through Zydis share. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/flow.h"
#include "arch/x86_instruction.h"

/* Returns false for bytes that are no instruction. */
MUST_USE static inline bool zydis_decode(const uint8_t *code, size_t size,
					 ZydisDecodedInstruction *instruction,
					 ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, instruction, operands));
}

/* The DWARF number of the general register that holds it, or UINT8_MAX if none does. */
static inline uint8_t zydis_dwarf_number(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? x86_dwarf_number(whole - ZYDIS_REGISTER_RAX)
		       : UINT8_MAX;
}

/* Padding, traps and system calls are FLOW_NEXT. */
static inline enum flow zydis_flow(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return FLOW_BRANCH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->raw.imm[0].is_relative ? FLOW_JUMP : FLOW_ANYWHERE;
	case ZYDIS_CATEGORY_RET:
		return FLOW_END;
	default:
		return FLOW_NEXT;
	}
}

/* A system call, or an interrupt that the program asks for. */
static inline bool zydis_enters_kernel(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.category == ZYDIS_CATEGORY_SYSCALL ||
	       instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT;
}
