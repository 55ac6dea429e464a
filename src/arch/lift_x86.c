#include "arch/lift.h"
#include "arch/zydis.h"

enum {
	STACK_POINTER = 7,
	FRAME_POINTER = 6,
	MAX_SCALE = 1 << 24
};

struct decoding {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next; /* the address of the next instruction */
	struct lifted *lifted;
};

/* Of a general register of 32 or 64 bits. */
static uint8_t wide_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= 32
		       ? zydis_dwarf_number(operand->reg.value)
		       : LIFT_NONE;
}

static struct sum address_of(const struct decoding *decoding, const ZydisDecodedOperand *memory)
{
	uint8_t base = zydis_dwarf_number(memory->mem.base), index = zydis_dwarf_number(memory->mem.index);
	bool is_relative = memory->mem.base == ZYDIS_REGISTER_RIP;

	return (struct sum){ (int64_t)(memory->mem.disp.value + (is_relative ? decoding->next : 0)),
			     { base != LIFT_NONE, index == LIFT_NONE ? 0 : memory->mem.scale },
			     { base, index },
			     is_relative				? ANCHOR_IMAGE
			     : memory->mem.segment == ZYDIS_REGISTER_FS ? ANCHOR_THREAD
									: ANCHOR_NONE };
}

static bool is_plain_memory(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
	       operand->mem.segment != ZYDIS_REGISTER_GS &&
	       (operand->mem.segment != ZYDIS_REGISTER_FS || (!operand->mem.base && !operand->mem.index));
}

static struct sum scaled(struct sum sum, int64_t factor)
{
	sum.constant = (int64_t)((uint64_t)sum.constant * factor);
	sum.scales[0] *= (int32_t)factor;
	return sum;
}

/* An operand's value as a sum of at most one register. One in memory is first loaded. */
static bool read_value(struct decoding *decoding, const ZydisDecodedOperand *operand, struct sum *sum)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		*sum = (struct sum){ decoding->instruction.operand_width == 32 ? (int32_t)operand->imm.value.s
									       : operand->imm.value.s };
		return true;
	}
	if (is_plain_memory(operand)) {
		lifted_add(decoding->lifted, LIFT_LOAD, LIFT_SCRATCH, operand->size / 8,
			   address_of(decoding, operand));
		*sum = sum_of_register(LIFT_SCRATCH, 0);
		return true;
	}
	*sum = sum_of_register(wide_register(operand), 0);
	return sum->scales[0];
}

static void set(struct decoding *decoding, uint8_t target, struct sum sum)
{
	lifted_add(decoding->lifted, LIFT_SET, target, 0, sum);
}

static struct sum with_second(struct sum sum, uint8_t number)
{
	sum.scales[1] = 1;
	sum.registers[1] = number;
	return sum;
}

static void lift_product(struct decoding *decoding, uint8_t target, const ZydisDecodedOperand *operand,
			 int64_t factor)
{
	struct sum value;

	if (factor > -MAX_SCALE && factor < MAX_SCALE && read_value(decoding, operand, &value))
		set(decoding, target, scaled(value, factor));
}

/* A mask with gaps rather chooses between itself and 0. */
static int64_t lowest_bit_of_run(uint64_t mask)
{
	uint64_t lowest = mask & -mask;

	return (mask + lowest) & mask ? 1 : (int64_t)lowest;
}

/* For an instruction whose first operand is `target`. */
static void lift_arithmetic(struct decoding *decoding, uint8_t target)
{
	const ZydisDecodedOperand *first = decoding->operands, *second = first + 1;
	bool has_constant =
		decoding->instruction.operand_count > 1 && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	ZydisMnemonic mnemonic = decoding->instruction.mnemonic;
	struct sum value;

	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
		if (is_plain_memory(second))
			lifted_add(decoding->lifted, LIFT_LOAD, target, second->size / 8,
				   address_of(decoding, second));
		else if (read_value(decoding, second, &value))
			set(decoding, target, value);
		break;
	case ZYDIS_MNEMONIC_CDQE:
		set(decoding, target, sum_of_register(target, 0));
		break;
	case ZYDIS_MNEMONIC_LEA:
		set(decoding, target, address_of(decoding, second));
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (read_value(decoding, second, &value))
			set(decoding, target,
			    with_second(scaled(value, mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1), target));
		break;
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		set(decoding, target, sum_of_register(target, mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1));
		break;
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_NOT:
		set(decoding, target, scaled(sum_of_register(target, mnemonic == ZYDIS_MNEMONIC_NOT), -1));
		break;
	case ZYDIS_MNEMONIC_SHL:
		if (has_constant && second->imm.value.u < 32)
			lift_product(decoding, target, first, 1LL << second->imm.value.u);
		break;
	case ZYDIS_MNEMONIC_IMUL:
		if (decoding->instruction.operand_count_visible == 3)
			lift_product(decoding, target, second, first[2].imm.value.s);
		else if (decoding->instruction.operand_count_visible == 2 &&
			 read_value(decoding, second, &value))
			lifted_add(decoding->lifted, LIFT_PRODUCT, target, 0, with_second(value, target));
		break;
	case ZYDIS_MNEMONIC_XOR:
		if (wide_register(second) == target)
			set(decoding, target, (struct sum){ 0 });
		break;
	case ZYDIS_MNEMONIC_AND:
		if (has_constant)
			lifted_add(decoding->lifted, LIFT_MULTIPLE, target, 0,
				   (struct sum){ lowest_bit_of_run(second->imm.value.u) });
		break;
	default:
		if (decoding->instruction.meta.category == ZYDIS_CATEGORY_CMOV &&
		    read_value(decoding, second, &value))
			lifted_add(decoding->lifted, LIFT_SELECT, target, 0, with_second(value, target));
	}
}

static void lift_exchange(struct decoding *decoding)
{
	uint8_t one = wide_register(&decoding->operands[0]), other = wide_register(&decoding->operands[1]);

	if (one != LIFT_NONE && other != LIFT_NONE) {
		set(decoding, LIFT_SCRATCH, sum_of_register(one, 0));
		set(decoding, one, sum_of_register(other, 0));
		set(decoding, other, sum_of_register(LIFT_SCRATCH, 0));
	} else if (decoding->lifted->access_size) {
		lifted_add(decoding->lifted, LIFT_LOAD, one == LIFT_NONE ? other : one,
			   decoding->lifted->access_size, decoding->lifted->address);
	}
}

static bool lift_stack_step(struct decoding *decoding)
{
	struct lifted *lifted = decoding->lifted;
	ZydisMnemonic mnemonic = decoding->instruction.mnemonic;
	uint8_t operand = wide_register(decoding->operands);

	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
		lifted_add(lifted, LIFT_STORE, LIFT_NONE, 8, sum_of_register(STACK_POINTER, -8));
		set(decoding, STACK_POINTER, sum_of_register(STACK_POINTER, -8));
	} else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
		if (operand != STACK_POINTER)
			set(decoding, STACK_POINTER, sum_of_register(STACK_POINTER, 8));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		set(decoding, STACK_POINTER, sum_of_register(FRAME_POINTER, 8));
	} else if (lifted->flow == FLOW_CALL) {
		lifted->clobbered &= ~(1ULL << STACK_POINTER);
	} else if (mnemonic != ZYDIS_MNEMONIC_RET) {
		return false;
	}
	lifted->is_stack_step = !is_plain_memory(decoding->operands) ||
				decoding->operands->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	return true;
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction)
{
	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP)
		return FLOW_PADDING;
	if (instruction->mnemonic == ZYDIS_MNEMONIC_UD2 || instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
		return FLOW_END;
	return instruction->meta.category == ZYDIS_CATEGORY_SYSCALL ? FLOW_CALL : zydis_flow(instruction);
}

/* Returns the first operand in memory, which is the one that arch/access.h reports; or NULL. */
static const ZydisDecodedOperand *read_operands(struct decoding *decoding)
{
	const ZydisDecodedOperand *memory = NULL;
	bool is_string = decoding->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;

	for (unsigned i = 0; i < decoding->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoding->operands[i];
		bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				 operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
		uint8_t changed = LIFT_NONE;

		if (is_memory && !memory)
			memory = operand;
		if (is_memory && is_string)
			changed = zydis_dwarf_number(operand->mem.base);
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			changed = zydis_dwarf_number(operand->reg.value);
		decoding->lifted->clobbered |= changed == LIFT_NONE ? 0 : 1ULL << changed;
	}
	return memory && is_plain_memory(memory) && !is_string ? memory : NULL;
}

bool lift_x86(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted)
{
	struct decoding decoding;
	const ZydisDecodedInstruction *instruction = &decoding.instruction;

	if (!zydis_decode(code, size, &decoding.instruction, decoding.operands))
		return false;
	decoding.next = address + instruction->length;
	decoding.lifted = lifted;
	*lifted = (struct lifted){ .size = instruction->length, .flow = flow_of(instruction) };
	if (instruction->raw.imm[0].is_relative)
		lifted->target = decoding.next + instruction->raw.imm[0].value.u;
	if (lifted->flow == FLOW_PADDING || !instruction->operand_count)
		return true;

	const ZydisDecodedOperand *memory = read_operands(&decoding);

	if (memory) {
		lifted->address = address_of(&decoding, memory);
		lifted->access_size = min_u64(memory->size / 8, 128);
	}
	if (lift_stack_step(&decoding))
		return true;
	if (memory && memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		lifted_add(lifted, LIFT_STORE,
			   instruction->mnemonic == ZYDIS_MNEMONIC_MOV ? wide_register(&decoding.operands[1])
								       : LIFT_NONE,
			   lifted->access_size, lifted->address);
	if (instruction->mnemonic == ZYDIS_MNEMONIC_XCHG)
		lift_exchange(&decoding);
	else if (wide_register(decoding.operands) != LIFT_NONE)
		lift_arithmetic(&decoding, wide_register(decoding.operands));
	return true;
}
