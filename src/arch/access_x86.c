/* Zydis lists every operand, the implied ones too, with what the instruction does to each. */
#include "arch/access_backends.h"
#include "arch/frame_convention.h"
#include "arch/zydis.h"

enum {
	COUNTER_REGISTER = 2,
	MAX_ACCESS_SIZE = 128
};

static uint8_t perf_number(ZydisRegister name)
{
	uint8_t number = zydis_dwarf_number(name);

	return number == UINT8_MAX ? ABSENT_REGISTER : frame_convention(ARCH_X86_64)->perf_register[number];
}

static void read_flow(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *first,
		      struct instruction *instruction)
{
	instruction->flow = zydis_flow(decoded);
	if (instruction->flow == FLOW_NEXT)
		return;
	if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative) {
		instruction->has_target = true;
		instruction->target = decoded->length + first->imm.value.s;
	} else if (instruction->flow == FLOW_ANYWHERE && first->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		instruction->jump_register = perf_number(first->reg.value);
	} else if (instruction->flow == FLOW_ANYWHERE && first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		   first->mem.index != ZYDIS_REGISTER_NONE) {
		instruction->jumps_through_table = true;
	}
}

/* A locked instruction that leaves the stack as it is makes a cheaper fence than mfence. */
static bool is_fence(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
	if (decoded->mnemonic == ZYDIS_MNEMONIC_MFENCE || decoded->mnemonic == ZYDIS_MNEMONIC_SFENCE)
		return true;
	return decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK &&
	       (decoded->mnemonic == ZYDIS_MNEMONIC_ADD || decoded->mnemonic == ZYDIS_MNEMONIC_OR) &&
	       operands[0].mem.base == ZYDIS_REGISTER_RSP &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operands[1].imm.value.u;
}

static bool only_hints(const ZydisDecodedInstruction *decoded)
{
	return decoded->meta.category == ZYDIS_CATEGORY_NOP ||
	       decoded->meta.category == ZYDIS_CATEGORY_WIDENOP ||
	       decoded->meta.category == ZYDIS_CATEGORY_PREFETCH ||
	       decoded->meta.category == ZYDIS_CATEGORY_PREFETCHWT1;
}

/* Whether the bytes that it touches depend on more than the operand says. */
static bool reaches_elsewhere(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_BT:
	case ZYDIS_MNEMONIC_BTC:
	case ZYDIS_MNEMONIC_BTR:
	case ZYDIS_MNEMONIC_BTS:
		return operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
	case ZYDIS_MNEMONIC_XLAT:
	case ZYDIS_MNEMONIC_ENTER:
		return true;
	default:
		return false;
	}
}

/* Push and pop move the stack pointer by a known step, so their slot can be told afterwards. */
static void undo_stack_step(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
			    struct instruction *instruction)
{
	bool pops = decoded->mnemonic == ZYDIS_MNEMONIC_POP;

	if ((!pops && decoded->mnemonic != ZYDIS_MNEMONIC_PUSH) ||
	    (pops && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	     perf_number(operands[0].reg.value) == X86_STACK_REGISTER))
		return;
	instruction->stepped = register_bit(X86_STACK_REGISTER);
	instruction->written &= ~instruction->stepped;
	instruction->operand.displacement = pops ? -(int64_t)instruction->operand.size : 0;
}

static void read_address(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *memory,
			 struct memory_operand *operand)
{
	operand->base = perf_number(memory->mem.base);
	operand->index = perf_number(memory->mem.index);
	operand->shift = memory->mem.scale ? __builtin_ctz(memory->mem.scale) : 0;
	operand->is_relative =
		memory->mem.base == ZYDIS_REGISTER_RIP || memory->mem.base == ZYDIS_REGISTER_EIP;
	operand->displacement = memory->mem.disp.value + (operand->is_relative ? decoded->length : 0);
	operand->wraps = decoded->address_width == 32;
}

static void read_operand(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *memory,
			 struct instruction *instruction)
{
	struct memory_operand *operand = &instruction->operand;

	read_address(decoded, memory, operand);
	operand->size = min_u64(memory->size / 8, MAX_ACCESS_SIZE);
	operand->flags = (memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? ACCESS_READ : 0) |
			 (memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_WRITE : 0) |
			 (memory->mem.segment == ZYDIS_REGISTER_FS ? ACCESS_THREAD_LOCAL : 0);
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK || decoded->mnemonic == ZYDIS_MNEMONIC_XCHG)
		operand->flags |= ACCESS_ATOMIC;
	if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP) {
		instruction->written |= register_bit(operand->base);
		if (decoded->attributes &
		    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
			operand->counter = COUNTER_REGISTER;
	}
	instruction->doubt =
		memory->mem.type != ZYDIS_MEMOP_TYPE_MEM || memory->mem.segment == ZYDIS_REGISTER_GS
			? DOUBT_UNSUPPORTED
			: DOUBT_NONE;
}

static uint8_t whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
		       ? perf_number(operand->reg.value)
		       : ABSENT_REGISTER;
}

static enum transfer_kind read_move(const ZydisDecodedOperand *from, struct instruction *instruction)
{
	if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return TRANSFER_LOAD;
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		instruction->sum.displacement = from->imm.value.s;
		return TRANSFER_SUM;
	}
	instruction->sum.base = whole_register(from);
	return instruction->sum.base == ABSENT_REGISTER ? TRANSFER_NONE : TRANSFER_SUM;
}

static enum transfer_kind read_transfer(const ZydisDecodedInstruction *decoded,
					const ZydisDecodedOperand *operands, struct instruction *instruction)
{
	const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
	bool moves = decoded->mnemonic == ZYDIS_MNEMONIC_MOV;

	if (!moves && decoded->mnemonic != ZYDIS_MNEMONIC_LEA && decoded->mnemonic != ZYDIS_MNEMONIC_ADD)
		return TRANSFER_NONE;
	if (moves && to->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		instruction->transferred = whole_register(from);
		return instruction->transferred == ABSENT_REGISTER ? TRANSFER_NONE : TRANSFER_STORE;
	}
	/* How code that is not position-independent takes an address. */
	if (moves && to->size == 32 && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		instruction->transferred = perf_number(to->reg.value);
		instruction->sum.displacement = (uint32_t)from->imm.value.u;
		return TRANSFER_SUM;
	}
	instruction->transferred = whole_register(to);
	if (instruction->transferred == ABSENT_REGISTER)
		return TRANSFER_NONE;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA) {
		read_address(decoded, from, &instruction->sum);
		return instruction->sum.wraps ? TRANSFER_NONE : TRANSFER_SUM;
	}

	enum transfer_kind kind = read_move(from, instruction);

	if (moves)
		return kind;
	instruction->sum.index = instruction->sum.base;
	instruction->sum.base = instruction->transferred;
	return kind == TRANSFER_SUM ? kind : TRANSFER_NONE;
}

static void read_register(const ZydisDecodedOperand *operand, struct instruction *instruction)
{
	uint64_t bit = register_bit(perf_number(operand->reg.value));

	instruction->written |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit : 0;
	if (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	    operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
		instruction->used |= bit;
}

bool x86_instruction(const uint8_t *code, size_t size, struct instruction *instruction)
{
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const ZydisDecodedOperand *memory = NULL;

	if (!zydis_decode(code, size, &decoded, operands))
		return false;
	*instruction = plain_instruction(decoded.length);
	read_flow(&decoded, operands, instruction);
	instruction->is_fence = is_fence(&decoded, operands);
	instruction->fuses =
		decoded.mnemonic == ZYDIS_MNEMONIC_CMP || decoded.mnemonic == ZYDIS_MNEMONIC_TEST;
	/* Of two memory operands the first is the one that is written out, or a string's destination. */
	for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded.operand_count;
	     operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			read_register(operand, instruction);
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			 operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
			instruction->used |= register_bit(perf_number(operand->mem.base)) |
					     register_bit(perf_number(operand->mem.index));
		else if (!memory && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			memory = operand;
	}
	instruction->transfer = read_transfer(&decoded, operands, instruction);
	instruction->calls = instruction->flow == FLOW_CALL || zydis_enters_kernel(&decoded);
	if (!memory || instruction->is_fence || only_hints(&decoded))
		return true;
	read_operand(&decoded, memory, instruction);
	if (memory->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
		undo_stack_step(&decoded, operands, instruction);
	if (reaches_elsewhere(&decoded, operands))
		instruction->doubt = DOUBT_UNSUPPORTED;
	return true;
}

bool x86_instruction_flow(const uint8_t *code, size_t size, struct instruction *instruction)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		return false;
	*instruction = plain_instruction(decoded.length);
	instruction->has_target = decoded.raw.imm[0].is_relative;
	instruction->target = instruction->has_target ? decoded.length + decoded.raw.imm[0].value.s : 0;
	if (instruction->has_target)
		instruction->flow = decoded.mnemonic == ZYDIS_MNEMONIC_JMP    ? FLOW_JUMP
				    : decoded.mnemonic == ZYDIS_MNEMONIC_CALL ? FLOW_CALL
									      : FLOW_BRANCH;
	if (instruction->has_target || decoded.mnemonic != ZYDIS_MNEMONIC_JMP)
		return true;
	return x86_instruction(code, size, instruction);
}
