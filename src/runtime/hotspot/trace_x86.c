#include "arch/x86_instruction.h"
#include "runtime/hotspot/trace.h"

enum {
	RAX = 0,
	RDX = 1,
	RBP = 6,
	RSP = 7,
	R13 = 13
};

#define POP_TO_TOP "\x48\x8f\x04\x24" /* pop (%rsp) */

static enum trace_step push(struct trace_path *path, uint64_t value)
{
	return trace_store(path, path->registers[RSP] -= WORD, value);
}

static uint64_t pop(struct runtime_walk *walk, struct trace_path *path)
{
	return trace_load(walk, path, (path->registers[RSP] += WORD) - WORD);
}

static enum trace_step set(struct trace_path *path, uint8_t encoding, uint64_t value)
{
	path->registers[x86_dwarf_number(encoding)] = value;
	path->popped &= ~(1U << x86_dwarf_number(encoding));
	return STEP_NEXT;
}

static uint64_t get(const struct trace_path *path, uint8_t encoding)
{
	return path->registers[x86_dwarf_number(encoding)];
}

/* Besides the frame pointer, adapters keep the return address and the caller's stack pointer in these. */
static bool matters(uint8_t encoding)
{
	return x86_dwarf_number(encoding) == RBP || x86_dwarf_number(encoding) == RAX ||
	       x86_dwarf_number(encoding) == R13;
}

static enum trace_step follow_move(struct runtime_walk *walk, struct trace_path *path,
				   const struct x86_instruction *instruction)
{
	bool is_in_frame = instruction->base == X86_SP || instruction->base == X86_BP;
	uint64_t address = is_in_frame ? get(path, instruction->base) + instruction->displacement : 0;

	if (instruction->opcode == 0x89 && instruction->rm != X86_NONE)
		return set(path, instruction->rm, get(path, instruction->reg));
	if (instruction->opcode == 0x89)
		return instruction->base == X86_SP && matters(instruction->reg)
			       ? trace_store(path, address, get(path, instruction->reg))
			       : STEP_NEXT;
	if (instruction->rm != X86_NONE)
		return set(path, instruction->reg, get(path, instruction->rm));
	if (instruction->opcode == 0x8d && is_in_frame)
		return set(path, instruction->reg, address);
	if (instruction->reg == X86_SP)
		return is_in_frame ? set(path, X86_SP, trace_load(walk, path, address)) : STEP_LOST;
	if (instruction->base == X86_SP && matters(instruction->reg))
		return set(path, instruction->reg, trace_load(walk, path, address));
	/* The handler of an exception gets the return address here, which may be popped and then loaded
	 * again. */
	if (x86_dwarf_number(instruction->reg) != RDX)
		path->popped &= ~(1U << x86_dwarf_number(instruction->reg));
	return STEP_NEXT;
}

static enum trace_step follow_arithmetic(struct trace_path *path, const struct x86_instruction *instruction)
{
	enum {
		ADD = 0,
		AND = 4,
		SUB = 5
	};
	uint64_t operand = (int64_t)instruction->immediate, *value = &path->registers[RSP];

	if (instruction->rm != X86_SP)
		return STEP_NEXT;
	if (instruction->reg == ADD)
		*value += operand;
	else if (instruction->reg == SUB)
		*value -= operand;
	else if (instruction->reg == AND)
		*value &= operand;
	return STEP_NEXT;
}

static enum trace_step follow_indirect(const struct runtime_walk *walk, struct trace_path *path,
				       const struct x86_instruction *instruction)
{
	enum {
		CALL = 2,
		JUMP = 4,
		PUSH = 6
	};

	if (instruction->reg % 8 == CALL)
		return STEP_CALL;
	if (instruction->reg % 8 == PUSH)
		return push(path, 0);
	if (instruction->reg % 8 != JUMP)
		return STEP_NEXT;
	/* The jump to an exception's handler passes the return address in this register. */
	if (path->popped >> RDX & 1 && hotspot_is_generated(walk->layout, path->registers[RDX])) {
		path->target = path->registers[RDX];
		return STEP_RETURN;
	}
	if (instruction->rm == X86_NONE || !(path->popped >> x86_dwarf_number(instruction->rm) & 1))
		return STEP_JUMP_AWAY;
	path->target = get(path, instruction->rm);
	return STEP_RETURN;
}

static enum trace_step follow_plain(struct runtime_walk *walk, struct trace_path *path,
				    const struct x86_instruction *instruction)
{
	switch (instruction->opcode) {
	case 0x50 ... 0x57:
		return push(path, get(path, instruction->rm));
	case 0x58 ... 0x5f:
		set(path, instruction->rm, pop(walk, path));
		path->popped |= 1U << x86_dwarf_number(instruction->rm);
		return STEP_NEXT;
	case 0x68: /* push a constant, or the flags */
	case 0x6a:
	case 0x9c:
		return push(path, 0);
	case 0x9d:
		pop(walk, path);
		return STEP_NEXT;
	case 0x81:
	case 0x83:
		return follow_arithmetic(path, instruction);
	case 0x03: /* add, and, sub of a register */
	case 0x23:
	case 0x2b:
		return instruction->reg == X86_SP ? STEP_LOST : STEP_NEXT;
	case 0x89:
	case 0x8b:
	case 0x8d:
		return instruction->is_whole_word ? follow_move(walk, path, instruction) : STEP_NEXT;
	case 0xc9: /* leave */
		path->registers[RSP] = path->registers[RBP];
		path->registers[RBP] = pop(walk, path);
		return STEP_NEXT;
	case 0xc3:
		path->target = pop(walk, path);
		return STEP_RETURN;
	case 0x70 ... 0x7f:
	case 0xe8:
	case 0xe9:
	case 0xeb:
		path->target = path->pc + instruction->immediate;
		return instruction->opcode == 0xe8  ? STEP_CALL
		       : instruction->opcode < 0x80 ? STEP_BRANCH
						    : STEP_JUMP;
	case 0xff:
		return follow_indirect(walk, path, instruction);
	default:
		return STEP_NEXT;
	}
}

enum trace_step trace_step_x86(struct runtime_walk *walk, struct trace_path *path)
{
	uint8_t bytes[MAX_INSTRUCTION_SIZE];

	if (!memory_read(&walk->memory, path->pc, bytes, sizeof(bytes)))
		return STEP_LOST;
	if (bytes[0] == 0xcc || bytes[0] == 0xf4 ||
	    (bytes[0] == 0x0f && bytes[1] == 0x0b)) /* int3, hlt, ud2 */
		return STEP_TRAP;
	if (!memcmp(bytes, POP_TO_TOP, sizeof(POP_TO_TOP) - 1)) {
		path->pc += sizeof(POP_TO_TOP) - 1;
		pop(walk, path);
		return STEP_NEXT;
	}

	struct x86_instruction instruction = x86_instruction_read(bytes, sizeof(bytes), true);

	/* What is not read here stands in a method's body, and not in a prologue or an epilogue. */
	if (!instruction.size)
		return STEP_TRAP;
	path->pc += instruction.size;
	if (instruction.map == X86_MAP_PLAIN)
		return follow_plain(walk, path, &instruction);
	if (instruction.map != X86_MAP_0F || (instruction.opcode & 0xf0) != 0x80)
		return STEP_NEXT;
	path->target = path->pc + instruction.immediate;
	return STEP_BRANCH;
}
