#include "arch/effect.h"

#include <Zydis/Zydis.h>

#include "arch/frame_convention.h"
#include "base/cursor.h"

static const struct effect nothing = { .base = NO_REGISTER, .from = NO_REGISTER, .to = NO_REGISTER };

static uint8_t number_of(ZydisRegister name)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? numbers[whole - ZYDIS_REGISTER_RAX]
		       : NO_REGISTER;
}

/* Of a register whose value is in its low bytes, as that of ah is not. */
static uint8_t low_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
		return NO_REGISTER;
	return number_of(operand->reg.value);
}

static enum flow x86_flow(const ZydisDecodedInstruction *instruction, bool is_direct)
{
	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
		return FLOW_PADDING;
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return FLOW_BRANCH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? FLOW_JUMP : FLOW_ANYWHERE;
	case ZYDIS_CATEGORY_RET:
		return FLOW_END;
	default:
		return FLOW_NEXT;
	}
}

static void take_operand(const ZydisDecodedOperand *operand, struct effect *effect)
{
	bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	uint8_t number =
		operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : NO_REGISTER;

	if (number < 16 && writes)
		effect->written |= 1U << number;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
	    operand->mem.index != ZYDIS_REGISTER_NONE)
		return;
	effect->base = number_of(operand->mem.base);
	effect->displacement = (int32_t)operand->mem.disp.value;
	effect->width = operand->size / 8;
	effect->stores = writes;
	effect->takes_address = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
}

static struct effect decode_x86(const uint8_t *code, size_t size, uint64_t address)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct effect effect = nothing;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &instruction, operands)))
		return effect;
	effect.size = instruction.length;
	if (instruction.raw.imm[0].is_relative)
		effect.target = address + effect.size + instruction.raw.imm[0].value.u;
	effect.flow = x86_flow(&instruction, effect.target);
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

/* STR, STUR and STP with an immediate offset and no write-back, of any register. */
static void take_aarch64_store(uint32_t word, struct effect *effect)
{
	bool is_vector = word >> 26 & 1;
	bool is_load = word >> 22 & 1 || (!is_vector && word >> 23 & 1);
	unsigned scale = is_vector && word >> 23 & 1 ? 4 : word >> 30;

	if ((word & 0x3bc00000) == 0x29000000) {
		scale = is_vector ? 2 + (word >> 30) : 2 + (word >> 31);
		effect->displacement = ((int32_t)(word << 10) >> 25) * (1 << scale);
		scale++;
	} else if (!is_load && (word & 0x3b000000) == 0x39000000) {
		effect->displacement = (int32_t)((word >> 10 & 0xfff) << scale);
	} else if (!is_load && (word & 0x3b200c00) == 0x38000000) {
		effect->displacement = (int32_t)(word << 11) >> 23;
	} else {
		return;
	}
	effect->base = word >> 5 & 31;
	effect->width = 1U << scale;
	effect->stores = true;
}

static struct effect decode_aarch64(const uint8_t *code, size_t size)
{
	struct effect effect = nothing;

	if (size < 4)
		return effect;

	uint32_t word = load_u32(code, FRAME_DATA_SWAPPED);

	effect.size = 4;
	effect.written = UINT16_MAX;
	/* The group of branches also has the hints and barriers, which start with 0xd5. */
	if ((word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5)
		effect.flow = FLOW_ANYWHERE;
	take_aarch64_store(word, &effect);
	return effect;
}

struct effect effect_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address)
{
	return arch == ARCH_X86_64 ? decode_x86(code, size, address) : decode_aarch64(code, size);
}

bool effect_condition_holds(unsigned condition, uint64_t flags)
{
	bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
	     overflow = flags >> 11 & 1;
	const bool tests[] = {
		overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow
	};

	return condition >= CONDITION_ALWAYS || tests[condition / 2] != condition % 2;
}
