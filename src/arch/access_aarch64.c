/* The loads, stores and branches of A64, by their encodings. Capstone 4 lacks the LSE atomics. */
#include "arch/aarch64_word.h"
#include "arch/access_backends.h"

enum {
	INSTRUCTION_SIZE = 4,
	READ_AND_WRITE = ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC
};

/* For a place where 31 means no register. */
static uint64_t general_bit(uint32_t number)
{
	return number >= ZERO_REGISTER ? 0 : 1ULL << number;
}

static void touch(struct instruction *instruction, uint32_t word, unsigned size, unsigned flags)
{
	instruction->doubt = DOUBT_NONE;
	instruction->operand.base = field(word, 5, 5);
	instruction->operand.size = size;
	instruction->operand.flags = flags;
}

/*
 * A base that moves before the access ends up as the address, and one that moves after it lies a step beyond.
 */
static void step_base(struct instruction *instruction, bool before, int64_t step)
{
	instruction->stepped = register_bit(instruction->operand.base);
	instruction->operand.displacement = before ? 0 : -step;
}

static void read_exclusive(uint32_t word, struct instruction *instruction)
{
	unsigned size = 1U << field(word, 30, 2), status = field(word, 16, 5);
	bool ordered = field(word, 23, 1), loads = field(word, 22, 1), paired = field(word, 21, 1);

	if (paired && ordered) { /* cas */
		touch(instruction, word, size, READ_AND_WRITE);
		instruction->written = general_bit(status);
	} else if (paired && size <= 2) { /* casp */
		touch(instruction, word, 8 * size, READ_AND_WRITE);
		instruction->written = general_bit(status) | general_bit(status + 1);
	} else {
		touch(instruction, word, size << paired,
		      (loads ? ACCESS_READ : ACCESS_WRITE) | (ordered ? 0 : ACCESS_ATOMIC));
		if (loads)
			instruction->written = general_bit(field(word, 0, 5)) |
					       (paired ? general_bit(field(word, 10, 5)) : 0);
		else
			instruction->written = ordered ? 0 : general_bit(status);
	}
}

static void read_literal(uint32_t word, struct instruction *instruction)
{
	unsigned opcode = field(word, 30, 2);
	bool vector = field(word, 26, 1);

	if (opcode == 3) { /* prfm */
		instruction->doubt = DOUBT_NO_MEMORY;
		return;
	}
	touch(instruction, word, 4U << (vector ? opcode : opcode & 1), ACCESS_READ);
	instruction->operand.base = ABSENT_REGISTER;
	instruction->operand.is_relative = true;
	instruction->operand.displacement = signed_field(word, 5, 19) * INSTRUCTION_SIZE;
	instruction->written = vector ? 0 : general_bit(field(word, 0, 5));
}

static void read_pair(uint32_t word, struct instruction *instruction)
{
	unsigned opcode = field(word, 30, 2), mode = field(word, 23, 2);
	bool vector = field(word, 26, 1), loads = field(word, 22, 1);
	unsigned size = 4U << (vector ? opcode : opcode >> 1);
	int64_t offset = signed_field(word, 15, 7) * size;

	if (opcode == 3 || (opcode == 1 && !vector && !loads)) /* stgp */
		return;
	touch(instruction, word, 2 * size, loads ? ACCESS_READ : ACCESS_WRITE);
	instruction->operand.displacement = offset;
	if (mode & 1)
		step_base(instruction, mode == 3, offset);
	instruction->written =
		loads && !vector ? general_bit(field(word, 0, 5)) | general_bit(field(word, 10, 5)) : 0;
}

static void read_atomic(uint32_t word, struct instruction *instruction)
{
	unsigned operation = field(word, 12, 4);

	if (field(word, 26, 1) || (operation > 8 && operation != 12))
		return;
	touch(instruction, word, 1U << field(word, 30, 2),
	      operation == 12 ? ACCESS_READ : READ_AND_WRITE); /* 12: ldapr */
	instruction->written = general_bit(field(word, 0, 5));
}

/* Sets all but the offset. Returns the logarithm of the size, or -1 for a prefetch. */
static int read_transfer(uint32_t word, struct instruction *instruction)
{
	unsigned scale = field(word, 30, 2), opcode = field(word, 22, 2);
	bool vector = field(word, 26, 1), loads = vector ? opcode & 1 : opcode;

	if (!vector && scale == 3 && opcode == 2) {
		instruction->doubt = DOUBT_NO_MEMORY;
		return -1;
	}
	scale = vector && opcode & 2 ? 4 : scale;
	touch(instruction, word, 1U << scale, loads ? ACCESS_READ : ACCESS_WRITE);
	instruction->written = loads && !vector ? general_bit(field(word, 0, 5)) : 0;
	return (int)scale;
}

static void read_single(uint32_t word, struct instruction *instruction)
{
	struct memory_operand *operand = &instruction->operand;
	bool scaled = field(word, 24, 1), extended = !scaled && field(word, 21, 1);
	unsigned mode = field(word, 10, 2), option = field(word, 13, 3);

	if (extended && mode != 2) {
		if (!mode)
			read_atomic(word, instruction);
		return;
	}

	int scale = read_transfer(word, instruction);

	if (scale < 0)
		return;
	if (scaled) {
		operand->displacement = (int64_t)field(word, 10, 12) << scale;
	} else if (extended) {
		operand->index = field(word, 16, 5) == ZERO_REGISTER ? ABSENT_REGISTER : field(word, 16, 5);
		operand->shift = field(word, 12, 1) ? scale : 0;
		operand->index_width = option & 1   ? INDEX_64
				       : option & 4 ? INDEX_SIGNED_32
						    : INDEX_UNSIGNED_32;
	} else {
		operand->displacement = signed_field(word, 12, 9);
		if (mode & 1)
			step_base(instruction, mode == 3, operand->displacement);
	}
}

/* The bytes that ld1 to ld4 and st1 to st4 move, or 0. */
static unsigned structure_size(uint32_t word)
{
	static const uint8_t registers[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
	};
	unsigned scale = field(word, 14, 2), count = (field(word, 13, 1) << 1 | field(word, 21, 1)) + 1;

	if (!field(word, 24, 1))
		return registers[field(word, 12, 4)] * (8U << field(word, 30, 1));
	if (scale == 3) /* one element to all lanes */
		return count << field(word, 10, 2);
	return count << (scale == 2 ? 2 + field(word, 10, 1) : scale);
}

static void read_structure(uint32_t word, struct instruction *instruction)
{
	unsigned size = structure_size(word);

	if (!size)
		return;
	touch(instruction, word, size, field(word, 22, 1) ? ACCESS_READ : ACCESS_WRITE);
	instruction->written = 0;
	if (field(word, 23, 1) && field(word, 16, 5) == ZERO_REGISTER)
		step_base(instruction, false, size);
	else if (field(word, 23, 1))
		instruction->written = register_bit(instruction->operand.base);
}

static void read_memory(uint32_t word, struct instruction *instruction)
{
	instruction->doubt = DOUBT_UNSUPPORTED;
	instruction->written = UINT64_MAX;
	if ((word & 0x3f000000) == 0x08000000)
		read_exclusive(word, instruction);
	else if ((word & 0x3b000000) == 0x18000000)
		read_literal(word, instruction);
	else if ((word & 0x3a000000) == 0x28000000)
		read_pair(word, instruction);
	else if ((word & 0x3a000000) == 0x38000000)
		read_single(word, instruction);
	else if ((word & 0xbe000000) == 0x0c000000)
		read_structure(word, instruction);
	else if ((word & 0x3f200c00) == 0x19000000 &&
		 read_transfer(word, instruction) >= 0) /* ldapur, stlur */
		instruction->operand.displacement = signed_field(word, 12, 9);
}

static void branch_to(struct instruction *instruction, enum flow flow, int64_t words)
{
	instruction->flow = flow;
	instruction->has_target = true;
	instruction->target = words * INSTRUCTION_SIZE;
}

static enum transfer_kind read_sum(uint32_t word, struct memory_operand *sum)
{
	if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
		sum->is_relative = true;
		sum->displacement = adr_distance(word);
		return word >> 31 ? TRANSFER_PAGE : TRANSFER_SUM;
	}
	if ((word & 0xff800000) == 0x91000000) { /* add, with a constant */
		sum->base = field(word, 5, 5);
		sum->displacement = field(word, 10, 12) << 12 * field(word, 22, 1);
		return TRANSFER_SUM;
	}
	if ((word & 0xffe0ffe0) == 0xaa0003e0 && field(word, 16, 5) != ZERO_REGISTER) { /* mov */
		sum->base = field(word, 16, 5);
		return field(word, 0, 5) == ZERO_REGISTER ? TRANSFER_NONE : TRANSFER_SUM;
	}
	return TRANSFER_NONE;
}

bool aarch64_instruction(const uint8_t *code, size_t size, struct instruction *instruction)
{
	if (size < INSTRUCTION_SIZE)
		return false;

	uint32_t word = code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;

	*instruction = plain_instruction(INSTRUCTION_SIZE);
	if ((word & 0x0a000000) == 0x08000000) {
		read_memory(word, instruction);
	} else if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		branch_to(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26));
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		branch_to(instruction, FLOW_BRANCH, signed_field(word, 5, 19));
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		branch_to(instruction, FLOW_BRANCH, signed_field(word, 5, 14));
	} else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret */
		instruction->flow = !field(word, 21, 2)	      ? FLOW_ANYWHERE
				    : field(word, 21, 2) == 1 ? FLOW_CALL
							      : FLOW_END;
		instruction->jump_register = field(word, 21, 3) ? ABSENT_REGISTER : field(word, 5, 5);
	} else if ((word & 0xfffff0df) == 0xd503309f) { /* dsb, dmb; not those that order only loads */
		instruction->is_fence = field(word, 9, 1);
	} else {
		instruction->written = 1ULL << field(word, 0, 5);
		instruction->transferred = field(word, 0, 5);
		instruction->transfer = read_sum(word, &instruction->sum);
		instruction->calls = (word & 0xff000000) == 0xd4000000; /* svc */
		if ((word & 0x9e000000) == 0x84000000) /* SVE's loads and stores */
			instruction->doubt = DOUBT_UNSUPPORTED;
	}
	return true;
}
