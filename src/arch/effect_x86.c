#include "arch/effect_x86.h"

#include "arch/zydis.h"

/* Of a register whose value is in its low bytes, as that of ah is not. */
static uint8_t low_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
		return NO_REGISTER;
	return zydis_dwarf_number(operand->reg.value);
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction)
{
	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
		return FLOW_PADDING;
	return zydis_enters_kernel(instruction) ? FLOW_CALL : zydis_flow(instruction);
}

static void take_operand(const ZydisDecodedOperand *operand, struct effect *effect)
{
	bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	uint8_t number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? zydis_dwarf_number(operand->reg.value)
								      : NO_REGISTER;

	if (number < 16 && writes)
		effect->written |= 1U << number;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
	    operand->mem.index != ZYDIS_REGISTER_NONE)
		return;
	effect->base = zydis_dwarf_number(operand->mem.base);
	effect->displacement = (int32_t)operand->mem.disp.value;
	effect->width = operand->size / 8;
	effect->stores = writes;
	effect->takes_address = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
}

struct effect effect_decode_x86(const uint8_t *code, size_t size, uint64_t address)
{
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct effect effect = NO_EFFECT;

	if (!zydis_decode(code, size, &instruction, operands))
		return effect;
	effect.size = instruction.length;
	if (instruction.raw.imm[0].is_relative)
		effect.target = address + effect.size + instruction.raw.imm[0].value.u;
	effect.flow = flow_of(&instruction);
	effect.condition = effect.flow == FLOW_JUMP ? CONDITION_ALWAYS
			   : (instruction.opcode & 0xf0) == 0x70 || (instruction.opcode & 0xf0) == 0x80
				   ? instruction.opcode & 0xf
				   : CONDITION_UNKNOWN;
	for (unsigned i = 0; i < instruction.operand_count; i++)
		take_operand(&operands[i], &effect);
	if (instruction.mnemonic == ZYDIS_MNEMONIC_MOV || instruction.mnemonic == ZYDIS_MNEMONIC_MOVZX ||
	    instruction.mnemonic == ZYDIS_MNEMONIC_MOVSX || instruction.mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
		effect.to = low_register(&operands[0]);
		effect.from = low_register(&operands[1]);
		effect.moved = operands[1].size / 8;
	}
	effect.keeps_low_bit = instruction.mnemonic == ZYDIS_MNEMONIC_AND &&
			       operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			       operands[1].imm.value.u == 1;
	return effect;
}
