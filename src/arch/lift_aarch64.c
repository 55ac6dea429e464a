/* The operand in memory comes from arch/access_aarch64.c. The arithmetic is read here, by its encodings. */
#include "arch/aarch64_word.h"
#include "arch/access_backends.h"
#include "arch/frame_convention.h"
#include "arch/lift.h"

enum {
	MAX_SHIFT = 24
};

/* For a place where 31 means no register. */
static uint8_t general(uint32_t word, unsigned low)
{
	return field(word, low, 5) == ZERO_REGISTER ? LIFT_NONE : field(word, low, 5);
}

static struct sum two_registers(uint8_t first, uint8_t second, int32_t scale)
{
	return (struct sum){ 0, { first != LIFT_NONE, second == LIFT_NONE ? 0 : scale }, { first, second } };
}

static void lift_memory(uint32_t word, uint64_t address, const struct instruction *instruction,
			struct lifted *lifted)
{
	const struct memory_operand *operand = &instruction->operand;
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_general = !field(word, 26, 1);
	bool is_plain = is_general && (word & 0x28000000) == 0x28000000 && !(operand->flags & ACCESS_ATOMIC);
	bool loads = operand->flags & ACCESS_READ;
	uint8_t size = is_pair && is_general ? operand->size / 2 : operand->size;
	struct sum at = two_registers(operand->base, operand->index, 1 << operand->shift);
	int64_t step = -operand->displacement;

	at.anchor = operand->is_relative ? ANCHOR_IMAGE : ANCHOR_NONE;
	at.constant = instruction->stepped ? 0 : operand->displacement + (int64_t)(at.anchor ? address : 0);
	if (instruction->stepped && !step) /* the base moves first */
		at.constant = step =
			is_pair ? signed_field(word, 15, 7) * (operand->size / 2) : signed_field(word, 12, 9);
	lifted->address = at;
	lifted->access_size = operand->size;
	if (is_pair && is_general) {
		struct sum second = at;

		second.constant += size;
		/* Either register can be the base. */
		if (general(word, 0) != operand->base)
			lifted_add(lifted, loads ? LIFT_LOAD : LIFT_STORE, general(word, 0), size, at);
		lifted_add(lifted, loads ? LIFT_LOAD : LIFT_STORE, general(word, 10), size, second);
		if (general(word, 0) == operand->base)
			lifted_add(lifted, loads ? LIFT_LOAD : LIFT_STORE, general(word, 0), size, at);
	} else if (operand->flags & ACCESS_WRITE) {
		lifted_add(lifted, LIFT_STORE, is_plain ? general(word, 0) : LIFT_NONE, size, at);
	} else if (is_general && size <= 8) {
		lifted_add(lifted, LIFT_LOAD, general(word, 0), size, at);
	}
	if (instruction->stepped)
		lifted_add(lifted, LIFT_SET, operand->base, 0, sum_of_register(operand->base, step));
}

/* The lowest bit of a logical instruction's constant, where that is one run of ones; else 1. */
static int64_t lowest_bit_of_mask(uint32_t word)
{
	unsigned width = word >> 31 ? 64 : 32, rotation = field(word, 16, 6), ones = field(word, 10, 6) + 1;
	bool is_one_run = word >> 31 ? field(word, 22, 1) : ones <= 32;
	unsigned low = (width - rotation) % width;

	return is_one_run && low + ones <= width && low < MAX_SHIFT ? 1 << low : 1;
}

/* ubfm and sbfm: of their aliases, those that extend 32 bits or shift left. */
static void lift_bit_field(uint32_t word, struct lifted *lifted)
{
	unsigned width = word >> 31 ? 64 : 32, rotation = field(word, 16, 6), top = field(word, 10, 6);
	unsigned shift = (width - rotation) % width;

	if (shift >= MAX_SHIFT || (rotation && top >= rotation))
		return;
	if (top + 1 + shift >= 32)
		lifted_add(lifted, LIFT_SET, general(word, 0), 0,
			   two_registers(LIFT_NONE, general(word, 5), 1 << shift));
	else
		lifted_add(lifted, LIFT_MULTIPLE, general(word, 0), 0, (struct sum){ 1 << shift });
}

static void lift_addition(uint32_t word, struct lifted *lifted)
{
	int32_t sign = field(word, 30, 1) ? -1 : 1;
	bool is_immediate = field(word, 28, 1), is_extended = field(word, 21, 1);
	bool allows_stack = is_immediate || is_extended;
	uint8_t target = allows_stack && !field(word, 29, 1) ? field(word, 0, 5) : general(word, 0);
	uint8_t first = allows_stack ? field(word, 5, 5) : general(word, 5);
	unsigned shift = field(word, 10, is_extended ? 3 : 6);

	if (is_immediate)
		lifted_add(lifted, LIFT_SET, target, 0,
			   sum_of_register(first,
					   sign * ((int64_t)field(word, 10, 12) << 12 * field(word, 22, 1))));
	else if (!field(word, 22, 2) && shift < MAX_SHIFT)
		lifted_add(lifted, LIFT_SET, target, 0,
			   two_registers(first, general(word, 16), sign * (1 << shift)));
}

static void lift_arithmetic(uint32_t word, uint64_t address, struct lifted *lifted)
{
	uint8_t target = general(word, 0);
	uint64_t wide = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);

	if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
		address = (word >> 31 ? address & ~4095ULL : address) + adr_distance(word);
		lifted_add(lifted, LIFT_SET, target, 0,
			   (struct sum){ (int64_t)address, .anchor = ANCHOR_IMAGE });
	} else if ((word & 0x1f800000) == 0x11000000 || (word & 0x1f000000) == 0x0b000000) { /* add, sub */
		lift_addition(word, lifted);
	} else if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
		lifted_add(lifted, LIFT_SET, target, 0, sum_of_register(general(word, 16), 0));
	} else if ((word & 0x3f800000) == 0x12800000) { /* movn, movz */
		lifted_add(lifted, LIFT_SET, target, 0,
			   (struct sum){ (int64_t)(field(word, 30, 1) ? wide : ~wide) });
	} else if ((word & 0x3f800000) == 0x13000000) {
		lift_bit_field(word, lifted);
	} else if ((word & 0x7f800000) == 0x12000000) { /* and */
		lifted_add(lifted, LIFT_MULTIPLE, field(word, 0, 5), 0,
			   (struct sum){ lowest_bit_of_mask(word) });
	} else if ((word & 0x7fe00c00) == 0x1a800000) { /* csel */
		lifted_add(lifted, LIFT_SELECT, target, 0,
			   two_registers(general(word, 5), general(word, 16), 1));
	} else if ((word & 0x7f408000) == 0x1b000000) { /* madd, smaddl, umaddl */
		lifted_add(lifted, LIFT_PRODUCT, LIFT_SCRATCH, 0,
			   two_registers(general(word, 5), general(word, 16), 1));
		lifted_add(lifted, LIFT_SET, target, 0, two_registers(general(word, 10), LIFT_SCRATCH, 1));
	}
}

/* Conditional comparisons, hints, barriers and most of floating point have no general register there. */
static bool writes_first_register(uint32_t word)
{
	if ((word & 0x0e000000) == 0x0e000000) /* but for conversions, fmov, umov and smov */
		return ((word & 0x5f20fc00) == 0x1e200000 && field(word, 17, 2) != 1 &&
			field(word, 16, 3) != 7) ||
		       (word & 0xbfe0ec00) == 0x0e002c00;
	return (word & 0x1fe00000) != 0x1a400000 && (word & 0xffe00000) != 0xd5000000;
}

static enum flow flow_of(uint32_t word, const struct instruction *instruction)
{
	if (instruction->flow != FLOW_NEXT)
		return instruction->flow;
	if (!(word >> 16) || (word & 0xffe00000) == 0xd4200000) /* udf, brk */
		return FLOW_END;
	return instruction->calls ? FLOW_CALL : word == 0xd503201f ? FLOW_PADDING : FLOW_NEXT;
}

bool lift_aarch64(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted)
{
	struct instruction instruction;

	if (!aarch64_instruction(code, size, &instruction))
		return false;

	uint32_t word = load_u32(code, FRAME_DATA_SWAPPED);

	*lifted = (struct lifted){ instruction.has_target ? address + instruction.target : 0, .size = 4,
				   .flow = flow_of(word, &instruction) };
	if (lifted->flow != FLOW_NEXT)
		return true;
	lifted->clobbered = instruction.written & ((1ULL << ZERO_REGISTER) - 1);
	if (!instruction.doubt)
		lift_memory(word, address, &instruction, lifted);
	else if ((word & 0x0a000000) == 0x08000000)
		lifted->clobbered = instruction.doubt == DOUBT_NO_MEMORY ? 0 : lifted->clobbered;
	else if (writes_first_register(word))
		lift_arithmetic(word, address, lifted);
	else
		lifted->clobbered = 0;
	return true;
}
