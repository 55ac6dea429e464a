#include "arch/aarch64_word.h"
#include "runtime/hotspot/trace.h"

enum {
	THROWN_FROM = 3, /* the return address, in a jump to the handler of an exception */
	FP = 29,
	LR = 30,
	SP = 31 /* or the zero register, depending on the instruction */
};

/* A load or a store of one or two whole registers. */
static enum trace_step transfer(struct runtime_walk *walk, struct trace_path *path, uint32_t word,
				uint64_t address, unsigned count)
{
	for (unsigned i = 0; i < count; i++, address += WORD) {
		unsigned number = field(word, i ? 10 : 0, 5);

		if (number != FP && number != LR && number != THROWN_FROM)
			continue;
		path->popped |= field(word, 22, 1) << number;
		if (field(word, 22, 1))
			path->registers[number] = trace_load(walk, path, address);
		else if (trace_store(path, address, path->registers[number]) == STEP_LOST)
			return STEP_LOST;
	}
	return STEP_NEXT;
}

static enum trace_step follow_access(struct runtime_walk *walk, struct trace_path *path, uint32_t word)
{
	uint64_t *base = &path->registers[SP], before = *base;
	bool is_vector = field(word, 26, 1);

	if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
		unsigned size = field(word, 30, 2), mode = field(word, 23, 2);
		uint64_t moved = before + signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));

		if (mode & 1)
			*base = moved;
		return is_vector || size != 2 ? STEP_NEXT
					      : transfer(walk, path, word, mode == 1 ? before : moved, 2);
	}
	if ((word & 0x3b200400) == 0x38000400) { /* ldr, str that move their base */
		*base += signed_field(word, 12, 9);
		return word >> 24 != 0xf8
			       ? STEP_NEXT
			       : transfer(walk, path, word, field(word, 11, 1) ? *base : before, 1);
	}
	if ((word & 0xff800000) == 0xf9000000) /* ldr, str */
		return transfer(walk, path, word, before + (uint64_t)field(word, 10, 12) * WORD, 1);
	if ((word & 0xbfa00000) == 0x0c800000) { /* ld1, st1 that move their base */
		static const uint8_t counts[16] = { [2] = 4, [6] = 3, [7] = 1, [10] = 2 };
		unsigned step = field(word, 16, 5);

		*base += step == SP ? counts[field(word, 12, 4)] * (8ULL << field(word, 30, 1))
				    : path->registers[step];
	}
	return STEP_NEXT;
}

/* The constant of a logical instruction, if it is one run of ones in 64 bits; else 0. */
static uint64_t bit_mask(uint32_t word)
{
	unsigned rotation = field(word, 16, 6);
	uint64_t ones = field(word, 22, 1) ? (2ULL << field(word, 10, 6)) - 1 : 0;

	return rotation ? ones >> rotation | ones << (64 - rotation) : ones;
}

static void follow_arithmetic(struct trace_path *path, uint32_t word)
{
	unsigned to = field(word, 0, 5), from = field(word, 5, 5), other = field(word, 16, 5);
	uint64_t *registers = path->registers, sign = field(word, 30, 1) ? -1 : 1;

	if ((word & 0xbf800000) == 0x91000000) /* add, sub of a constant */
		registers[to] =
			registers[from] + sign * ((uint64_t)field(word, 10, 12) << 12 * field(word, 22, 1));
	else if ((word & 0xbfe0e000) == 0x8b206000 && other != SP) /* add, sub of a register, with sp */
		registers[to] = registers[from] + sign * (registers[other] << field(word, 10, 3));
	else if ((word & 0xff800000) == 0x92000000 && from != SP) /* and */
		registers[to] = registers[from] & bit_mask(word);
	else if ((word & 0xff8003e0) == 0xb20003e0) /* mov of a mask */
		registers[to] = bit_mask(word);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != SP) /* mov of a register */
		registers[to] = other == SP ? 0 : registers[other];
	else if ((word & 0xbf800000) == 0x92800000 && to != SP) /* movz, movn */
		registers[to] =
			(uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2) ^ (field(word, 30, 1) - 1ULL);
}

enum trace_step trace_step_aarch64(struct runtime_walk *walk, struct trace_path *path)
{
	uint64_t here = path->pc;
	uint32_t word = memory_u32(&walk->memory, here);

	path->pc += 4;
	if (!(word >> 16) || word >> 24 == 0xd4) /* udf, brk, hlt, dcps */
		return STEP_TRAP;
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		path->target = here + 4 * signed_field(word, 0, 26);
		return word >> 31 ? STEP_CALL : STEP_JUMP;
	}
	if (conditional_distance(word)) {
		path->target = here + conditional_distance(word);
		return STEP_BRANCH;
	}
	switch (word & 0xfffffc1f) {
	case 0xd63f0000: /* blr */
		return STEP_CALL;
	case 0xd61f0000: /* br */
		path->target = without_signature(path->registers[THROWN_FROM]);
		return path->popped >> THROWN_FROM & 1 && hotspot_is_generated(walk->layout, path->target)
			       ? STEP_RETURN
			       : STEP_JUMP_AWAY;
	case 0xd65f0000: /* ret */
		path->target = path->registers[field(word, 5, 5)];
		return STEP_RETURN;
	default:
		break;
	}
	if ((word & 0x0a000000) == 0x08000000)
		return field(word, 5, 5) == SP ? follow_access(walk, path, word) : STEP_NEXT;
	follow_arithmetic(path, word);
	return STEP_NEXT;
}
