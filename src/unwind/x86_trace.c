#include "arch/x86_instruction.h"
#include "unwind/bare_code.h"

enum {
	REGISTERS = 16,
	MAX_PENDING = 32,
	MAX_STEPS = 2048,
	MAX_DEPTH = 1 << 24,
	CALL_ALIGNMENT = 16,
	NO_SLOT = INT32_MIN
};

/* A path through the code. Slots are distances from the stack pointer at its start. */
struct path {
	size_t at;
	int32_t top;
	int32_t pushed_until, stored_until; /* the slots below these may have been pushed, or stored to */
	int32_t top_at_call; /* the highest at which it has called, or NO_SLOT */
	int32_t loaded_from[REGISTERS]; /* the slot of each register's value, or NO_SLOT */
	uint16_t written; /* the registers that may hold neither that nor their first value */

	/* Where the path has saved registers. Loading one from there leaves it as it was. */
	struct push {
		int32_t slot;
		uint8_t number;
	} pushes[REGISTERS];
	uint8_t push_count;
};

enum outcome {
	GOES_ON,
	BRANCHES,
	JUMPS,
	CALLS,
	RETURNS,
	IS_LOST
};

static void write_register(struct path *path, uint8_t number)
{
	if (number < REGISTERS) {
		path->written |= 1U << number;
		path->loaded_from[number] = NO_SLOT;
	}
}

static enum outcome move_top(struct path *path, int64_t distance)
{
	if (path->top + distance > MAX_DEPTH || path->top + distance < -MAX_DEPTH)
		return IS_LOST;
	path->top += (int32_t)distance;
	return GOES_ON;
}

static void note_saved(struct path *path, uint8_t number, int32_t slot)
{
	if (number < REGISTERS && !(path->written >> number & 1) && path->loaded_from[number] == NO_SLOT &&
	    path->push_count < ARRAY_SIZE(path->pushes))
		path->pushes[path->push_count++] = (struct push){ slot, number };
}

static enum outcome push(struct path *path, uint8_t number, int32_t word)
{
	if (path->top > path->pushed_until)
		path->pushed_until = path->top;
	note_saved(path, number, path->top - word);
	return move_top(path, -word);
}

static void load(struct path *path, uint8_t number, int64_t slot)
{
	write_register(path, number);
	if (number == X86_SP)
		return;
	if (slot >= path->pushed_until && slot <= MAX_DEPTH) {
		path->loaded_from[number] = (int32_t)slot;
		path->written &= ~(1U << number);
	}
	for (size_t i = 0; i < path->push_count; i++)
		if (path->pushes[i].slot == slot && path->pushes[i].number == number) {
			path->loaded_from[number] = NO_SLOT;
			path->written &= ~(1U << number);
		}
}

/* In these the field `reg` is no register, or one that is only read. */
static bool spares_reg(uint8_t opcode)
{
	return (opcode < 0x40 && !(opcode & 2)) || (opcode >= 0x38 && opcode <= 0x3b) ||
	       (opcode >= 0x80 && opcode <= 0x85) || opcode == 0x88 || opcode == 0x89 || opcode >= 0xc0;
}

static bool spares_rm(const struct x86_instruction *instruction)
{
	uint8_t opcode = instruction->opcode;

	return (opcode < 0x40 && opcode & 2) || opcode == 0x38 || opcode == 0x39 || opcode == 0x84 ||
	       opcode == 0x85 || opcode == 0x8a || opcode == 0x8b || (opcode >= 0xd8 && opcode <= 0xdf) ||
	       (opcode >= 0x80 && opcode <= 0x83 && instruction->reg % 8 == 7);
}

/* No compiler keeps a byte in the stack pointer: there the number means ah. */
static bool is_bytewise(uint8_t opcode)
{
	return (opcode >= 0xb0 && opcode <= 0xb7) ||
	       (!(opcode & 1) && (opcode < 0x40 || (opcode >= 0x80 && opcode <= 0x8a) || opcode >= 0xc0));
}

static enum outcome follow_plain(struct path *path, const struct x86_instruction *instruction, int32_t word)
{
	uint8_t opcode = instruction->opcode, extension = instruction->reg % 8;
	bool from_top = instruction->is_whole_word && instruction->base == X86_SP;

	switch (opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
	case 0x9c:
		return instruction->is_16_bit ? IS_LOST : push(path, instruction->rm, word);
	case 0x58 ... 0x5f:
		load(path, instruction->rm, path->top);
		__attribute__((fallthrough));
	case 0x9d:
		return instruction->is_16_bit ? IS_LOST : move_top(path, word);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return BRANCHES;
	case 0xe9:
	case 0xeb:
		return JUMPS;
	case 0xc2:
	case 0xc3:
		return RETURNS;
	case 0xc9: /* leave */
		write_register(path, X86_SP);
		return IS_LOST;
	case 0xcc: /* int3 */
		return IS_LOST;
	case 0xe8:
		return CALLS;
	case 0xff:
		if (extension == 2)
			return CALLS;
		if (extension > 2)
			return extension == 6 ? push(path, X86_NONE, word) : IS_LOST;
		break;
	case 0x81:
	case 0x83: /* add, sub */
		if (instruction->rm == X86_SP && instruction->is_whole_word &&
		    (extension == 0 || extension == 5))
			return move_top(path, (extension ? -1LL : 1LL) * instruction->immediate);
		break;
	case 0x8d: /* lea */
		if (from_top && instruction->reg == X86_SP)
			return move_top(path, instruction->displacement);
		break;
	case 0x8b: /* mov */
		if (!from_top)
			break;
		load(path, instruction->reg, (int64_t)path->top + instruction->displacement);
		return GOES_ON;
	case 0x89:
		if (!from_top || instruction->displacement < 0 || instruction->displacement > MAX_DEPTH)
			break;
		note_saved(path, instruction->reg, path->top + instruction->displacement);
		if (path->top + instruction->displacement >= path->stored_until)
			path->stored_until = path->top + instruction->displacement + word;
		break;
	default:
		break;
	}
	if (!spares_reg(opcode) && !(is_bytewise(opcode) && instruction->reg == X86_SP))
		write_register(path, instruction->reg);
	if (!spares_rm(instruction) && !(is_bytewise(opcode) && instruction->rm == X86_SP))
		write_register(path, instruction->rm);
	return GOES_ON;
}

/*
 * Beyond the plain opcodes, the fields mostly name vector registers. Of the instructions that write a general
 * one, none is used on the stack pointer, and code restores what it must keep before it returns.
 */
static enum outcome follow_extended(const struct x86_instruction *instruction)
{
	if (instruction->map != X86_MAP_0F)
		return GOES_ON;
	if (instruction->opcode == 0x0b) /* ud2 */
		return IS_LOST;
	return (instruction->opcode & 0xf0) == 0x80 ? BRANCHES : GOES_ON;
}

static enum outcome follow(struct path *path, const struct x86_instruction *instruction, int32_t word)
{
	if (!instruction->size)
		return IS_LOST;
	return instruction->map == X86_MAP_PLAIN ? follow_plain(path, instruction, word)
						 : follow_extended(instruction);
}

static struct path path_from(size_t start)
{
	struct path path = { start, .top_at_call = NO_SLOT };

	for (size_t number = 0; number < REGISTERS; number++)
		path.loaded_from[number] = NO_SLOT;
	return path;
}

static bool describe(const struct path *path, int32_t word, struct bare_frame *frame)
{
	/* Otherwise it returns to an address that it has put there itself. */
	if (path->top < path->pushed_until || path->top < path->stored_until)
		return false;
	/* Calls are made on an aligned stack. Past one that never returns, a path is in another function. */
	if (path->top_at_call != NO_SLOT && (path->top - path->top_at_call) % CALL_ALIGNMENT != word)
		return false;
	*frame = (struct bare_frame){ BARE_FRAMELESS, (uint32_t)(path->top + word) };
	for (size_t number = 0; number < (word == 8 ? REGISTERS : REGISTERS / 2); number++) {
		size_t dwarf = word == 8 ? x86_dwarf_number(number) : number;
		int32_t slot = path->loaded_from[number];

		if (slot != NO_SLOT && slot < path->top)
			frame->saved_at[dwarf] = frame->cfa_offset - (uint32_t)slot;
		else if (slot != NO_SLOT || path->written >> number & 1)
			frame->lost |= 1U << dwarf;
	}
	return true;
}

static bool trace(const struct code_view *view, struct path first, int32_t word, bool passes_calls,
		  struct bare_frame *frame)
{
	struct path pending[MAX_PENDING];
	uint8_t seen[sizeof(view->bytes) / 8] = { 0 };
	size_t count = 1;

	pending[0] = first;
	for (size_t steps = 0; count && steps < MAX_STEPS; steps++) {
		struct path *path = &pending[count - 1];
		size_t at = path->at;

		if (at >= view->size || seen[at / 8] >> at % 8 & 1) {
			count--;
			continue;
		}
		seen[at / 8] |= 1U << at % 8;

		struct x86_instruction instruction =
			x86_instruction_read(view->bytes + at, view->size - at, word == 8);
		enum outcome outcome = follow(path, &instruction, word);

		if (outcome == RETURNS && describe(path, word, frame))
			return true;
		path->at += instruction.size;
		if (passes_calls && path->written >> X86_SP & 1)
			break;
		if (outcome == CALLS && passes_calls) {
			path->top_at_call = path->top > path->top_at_call ? path->top : path->top_at_call;
		} else if (outcome == CALLS || outcome == RETURNS || outcome == IS_LOST ||
			   path->written >> X86_SP & 1) {
			count--;
		} else if (outcome == JUMPS) {
			path->at += (size_t)instruction.immediate;
		} else if (outcome == BRANCHES && count < MAX_PENDING) {
			pending[count++] = *path;
			path->at += (size_t)instruction.immediate;
		}
	}
	return false;
}

bool x86_trace_to_return(enum arch arch, const struct code_view *view, size_t start, struct bare_frame *frame)
{
	return trace(view, path_from(start), arch == ARCH_X86_64 ? 8 : 4, false, frame);
}

bool x86_trace_past_calls(const struct code_view *view, bool is_return, struct bare_frame *frame)
{
	struct path first = path_from(view->at + is_return);

	first.top_at_call = is_return ? 0 : NO_SLOT;
	return trace(view, first, 8, true, frame);
}

bool x86_trace_fiber_switch(const struct code_view *view, struct bare_frame *frame)
{
	struct path path = path_from(0), here = { .top = INT32_MAX };
	struct x86_instruction instruction = { 0 };

	for (; code_view_is_whole_function(view) && path.at < view->size; path.at += instruction.size) {
		if (path.at == view->at)
			here = path;
		instruction = x86_instruction_read(view->bytes + path.at, view->size - path.at, true);
		if (follow(&path, &instruction, 8) != GOES_ON)
			break;
	}

	/* It ends in a return, or takes the return address off the stack to jump there. */
	bool returns = instruction.opcode == 0xc3 && !path.top;
	bool jumps = instruction.opcode == 0xff && instruction.reg % 8 == 4 && instruction.rm != X86_NONE &&
		     path.top == 8;

	if (!(returns || jumps) || !(path.written >> X86_SP & 1) || here.top > path.top)
		return false;
	*frame = (struct bare_frame){ BARE_FRAMELESS, (uint32_t)(8 - here.top),
				      .return_register = jumps ? x86_dwarf_number(instruction.rm) : 0 };
	for (const struct push *saved = here.pushes; saved < here.pushes + here.push_count; saved++)
		if (saved->slot >= here.top && saved->slot < 0)
			frame->saved_at[x86_dwarf_number(saved->number)] = (uint32_t)(8 - saved->slot);
	return true;
}
