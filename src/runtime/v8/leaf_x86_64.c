#include "arch/x86_instruction.h"
#include "runtime/v8/leaf.h"

enum {
	MAX_PUSHED = 8,
	SCRATCH_REGISTER = 10,
	TABLE_JUMP_STEPS = 4,
	BASELINE_PROLOGUE_STEPS = 8
};

/* Builtins move the return address through registers while they change arguments. 0 is any other value. */
struct path {
	uint64_t address;
	uint64_t stack_pointer; /* below which `pushed` lies; 0 if it is not known */
	uint64_t registers[16], pushed[MAX_PUSHED];
	uint32_t pushed_count;
};

struct explorer {
	struct v8_walk *v8;
	const struct v8_code *code;
	struct path path;
	uint64_t seen[LEAF_MAX_BRANCHES], other; /* branches that were passed; where the last one leads */
	size_t seen_count, since_table;
	bool has_called;
};

enum step {
	STEP_ON,
	STEP_DEAD_END,
	STEP_FRAMED,
	STEP_LEAVES /* with the return address on top of the stack */
};

static void push(struct path *path, uint64_t value)
{
	if (path->pushed_count == MAX_PUSHED) {
		path->pushed_count = 0;
		path->stack_pointer = 0;
	}
	path->pushed[path->pushed_count++] = value;
}

static uint64_t pop(struct explorer *explorer)
{
	struct path *path = &explorer->path;

	if (path->pushed_count)
		return path->pushed[--path->pushed_count];
	if (!path->stack_pointer)
		return 0;
	path->stack_pointer += 8;
	return v8_peek(explorer->v8, path->stack_pointer - 8);
}

static void move_stack_pointer(struct explorer *explorer, bool is_known, int64_t distance)
{
	struct path *path = &explorer->path;

	if (!is_known || distance % 8 || distance < -8LL * MAX_PUSHED) {
		path->stack_pointer = path->pushed_count = 0;
		return;
	}
	for (; distance > 0 && path->pushed_count; distance -= 8)
		path->pushed_count--;
	if (distance > 0 && path->stack_pointer)
		path->stack_pointer += distance;
	for (; distance < 0; distance += 8)
		push(path, 0);
}

/* A branch is passed the first time, and taken the second, so that a loop is left. */
static void branch(struct explorer *explorer, uint64_t target)
{
	size_t visits = 0;

	for (size_t i = 0; i < explorer->seen_count; i++)
		visits += explorer->seen[i] == explorer->path.address;
	if (explorer->seen_count < LEAF_MAX_BRANCHES)
		explorer->seen[explorer->seen_count++] = explorer->path.address;
	explorer->other = visits % 2 ? explorer->path.address : target;
	if (visits % 2)
		explorer->path.address = target;
}

static enum step call(struct explorer *explorer)
{
	explorer->has_called = true;
	return v8_is_generated(explorer->code) ? STEP_FRAMED : STEP_ON;
}

/* `source` is a register, or X86_NONE for memory. */
static enum step move(struct explorer *explorer, const struct x86_instruction *instruction, uint8_t target,
		      uint8_t source)
{
	struct path *path = &explorer->path;

	if (target == X86_BP && source == X86_SP) {
		pop(explorer);
		return STEP_LEAVES;
	}
	if (target == X86_BP || (target == X86_SP && (source == X86_BP || instruction->base == X86_BP)))
		return STEP_FRAMED;
	if (target == X86_SP)
		move_stack_pointer(explorer, instruction->opcode == 0x8d && instruction->base == X86_SP,
				   instruction->displacement);
	else if (target != X86_NONE && source != X86_NONE)
		path->registers[target] = path->registers[source];
	else if (target != X86_NONE && instruction->base == X86_SP && !path->pushed_count &&
		 path->stack_pointer)
		path->registers[target] =
			v8_peek(explorer->v8, path->stack_pointer + instruction->displacement);
	return STEP_ON;
}

/* A jump through a table stays in the code, and one of its cases comes next. Any other is a tail call. */
static enum step indirect(struct explorer *explorer, const struct x86_instruction *instruction)
{
	bool has_index = instruction->rm == X86_NONE && instruction->base == X86_NONE;

	if (instruction->reg % 8 == 6)
		push(&explorer->path, 0);
	if (instruction->reg % 8 == 4 && explorer->code->kind == CODE_REGEXP) /* It backtracks. */
		return STEP_FRAMED;
	if (instruction->reg % 8 == 4)
		return has_index || explorer->since_table < TABLE_JUMP_STEPS ? STEP_ON : STEP_LEAVES;
	return instruction->reg % 8 == 2 ? call(explorer) : STEP_ON;
}

static enum step step(struct explorer *explorer, const struct x86_instruction *instruction)
{
	struct path *path = &explorer->path;
	uint8_t opcode = instruction->opcode, reg = instruction->reg, rm = instruction->rm;

	if (instruction->base == X86_BP && v8_is_generated(explorer->code))
		return STEP_FRAMED;
	if (instruction->map == X86_MAP_0F && opcode >> 4 == 8)
		branch(explorer, path->address + instruction->immediate);
	if (instruction->map != X86_MAP_PLAIN)
		return instruction->map == X86_MAP_0F && opcode == 0x0b ? STEP_DEAD_END : STEP_ON;
	switch (opcode) {
	case 0x50 ... 0x57:
		if (rm == X86_BP)
			return STEP_LEAVES;
		push(path, path->registers[rm % 16]);
		break;
	case 0x58 ... 0x5f:
		path->registers[rm % 16] = pop(explorer);
		return rm == X86_BP ? STEP_FRAMED : STEP_ON;
	case 0x68:
	case 0x6a:
		push(path, 0);
		break;
	case 0x8f:
		pop(explorer);
		break;
	case 0x70 ... 0x7f:
		branch(explorer, path->address + instruction->immediate);
		break;
	case 0x81:
	case 0x83: /* add, sub or and; 7 is cmp */
		if (rm == X86_SP && reg % 8 != 7)
			move_stack_pointer(explorer, reg % 8 == 0 || reg % 8 == 5,
					   reg % 8 ? -(int64_t)instruction->immediate
						   : instruction->immediate);
		break;
	case 0x03:
	case 0x2b: /* add, sub */
		if (reg == X86_SP)
			move_stack_pointer(explorer, false, 0);
		if (opcode == 0x03 && (reg == SCRATCH_REGISTER || rm == SCRATCH_REGISTER))
			explorer->since_table = TABLE_JUMP_STEPS - 2;
		break;
	case 0x89:
		return move(explorer, instruction, rm, reg);
	case 0x8b:
	case 0x8d:
		return move(explorer, instruction, reg, rm);
	case 0xc2:
	case 0xc3:
		return STEP_LEAVES;
	case 0xc9:
		return STEP_FRAMED;
	case 0xcc:
		return STEP_DEAD_END;
	case 0xe8:
		return call(explorer);
	case 0xe9:
	case 0xeb:
		path->address += instruction->immediate;
		break;
	case 0xff:
		return indirect(explorer, instruction);
	default:
		break;
	}
	return STEP_ON;
}

/* Baseline code has a builtin make its frame, and calls that first. */
static bool is_before_baseline_frame(struct v8_walk *v8, const struct v8_code *code)
{
	uint64_t address = code->start;
	uint8_t bytes[16];

	for (size_t i = 0; i < BASELINE_PROLOGUE_STEPS && address < v8->walk->program_counter; i++) {
		struct x86_instruction instruction =
			x86_instruction_read(bytes, v8_leaf_fetch(v8, code, address, bytes), true);

		if (instruction.map == X86_MAP_PLAIN &&
		    (instruction.opcode == 0xe8 || instruction.opcode == 0xff))
			return false;
		address += instruction.size;
	}
	return address == v8->walk->program_counter;
}

enum leaf_state v8_leaf_x86_64(struct v8_walk *v8, const struct v8_code *code, uint64_t *return_address)
{
	struct explorer explorer = { v8,
				     code,
				     { v8->walk->program_counter, v8->walk->stack_pointer },
				     .since_table = TABLE_JUMP_STEPS };
	enum step last = STEP_ON;
	uint8_t bytes[16];

	if (code->kind == CODE_BASELINE)
		last = is_before_baseline_frame(v8, code) ? STEP_LEAVES : STEP_FRAMED;
	for (size_t i = 0; i < ARRAY_SIZE(explorer.path.registers); i++)
		frame_state_register(&v8->walk->registers, x86_dwarf_number(i), &explorer.path.registers[i]);
	for (size_t i = 0; i < LEAF_MAX_STEPS && last == STEP_ON; i++, explorer.since_table++) {
		struct x86_instruction instruction = x86_instruction_read(
			bytes, v8_leaf_fetch(v8, code, explorer.path.address, bytes), true);

		explorer.path.address += instruction.size;
		last = instruction.size ? step(&explorer, &instruction) : STEP_DEAD_END;
		if (last == STEP_DEAD_END && explorer.other) {
			explorer.path.address = explorer.other;
			explorer.other = 0;
			last = STEP_ON;
		}
	}
	if (last == STEP_LEAVES) {
		/* Where the path copies the return address in a way that is not followed, it has not done so
		 * yet. */
		*return_address = pop(&explorer) ?: v8_peek(v8, v8->walk->stack_pointer);
		return *return_address ? LEAF_FRAMELESS : LEAF_UNKNOWN;
	}
	/* WebAssembly's leaves are the only generated code that runs for long without a frame. */
	if (last != STEP_FRAMED && !explorer.has_called &&
	    (!v8_is_generated(code) || code->kind == CODE_WASM))
		return LEAF_UNKNOWN;
	return LEAF_FRAMED;
}
