#include "unwind/expression.h"

/* DW_OP_*. DW_OP_addr is not among them: it leads to a binary's data, which no sample holds. */
enum operation {
	DEREF = 0x06,
	CONST1U = 0x08,
	CONST1S,
	CONST2U,
	CONST2S,
	CONST4U,
	CONST4S,
	CONST8U,
	CONST8S,
	CONSTU,
	CONSTS,
	DUP,
	DROP,
	OVER,
	PICK,
	SWAP,
	ROT,
	ABS = 0x19,
	AND,
	DIV,
	MINUS,
	MOD,
	MUL,
	NEG,
	NOT,
	OR,
	PLUS,
	PLUS_UCONST,
	SHL,
	SHR,
	SHRA,
	XOR,
	BRA,
	EQ,
	GE,
	GT,
	LE,
	LT,
	NE,
	SKIP,
	LIT0,
	LIT31 = LIT0 + 31,
	BREG0 = 0x70,
	BREG31 = BREG0 + 31,
	BREGX = 0x92,
	DEREF_SIZE = 0x94,
	NOP = 0x96,
};

static uint64_t peek(struct evaluation *run, size_t below_top)
{
	return below_top < run->depth ? run->stack[run->depth - 1 - below_top]
				      : evaluation_note(run, FAULT_BAD_RULE);
}

/* Moves the top value under the `count` that follow it. */
static void sink(struct evaluation *run, size_t count)
{
	if (count >= run->depth) {
		evaluation_note(run, FAULT_BAD_RULE);
		return;
	}

	uint64_t *lowest = &run->stack[run->depth - 1 - count], top = lowest[count];

	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static uint64_t load(struct evaluation *run, size_t size)
{
	uint64_t address = evaluation_pop(run), value = 0;

	evaluation_note(run, size && size <= 8 ? frame_state_load_sized(run->state, address, size, &value)
					       : FAULT_BAD_RULE);
	return value;
}

static uint64_t register_plus_offset(struct evaluation *run, uint64_t number)
{
	uint64_t value = 0;

	evaluation_note(run, frame_state_register(run->state, number, &value));
	return value + (uint64_t)cursor_sleb128(&run->program);
}

static void jump(struct evaluation *run, bool is_taken)
{
	int16_t distance = (int16_t)cursor_u16(&run->program);
	uint64_t target = run->whole.left - run->program.left + (uint64_t)distance;

	if (is_taken && !run->program.overrun) {
		run->program = run->whole;
		cursor_bytes(&run->program, target);
	}
}

static uint64_t combine(struct evaluation *run, enum operation operation)
{
	uint64_t b = evaluation_pop(run), a = evaluation_pop(run);
	int order = COMPARE((int64_t)a, (int64_t)b);

	switch (operation) {
	case AND:
		return a & b;
	case OR:
		return a | b;
	case XOR:
		return a ^ b;
	case PLUS:
		return a + b;
	case MINUS:
		return a - b;
	case MUL:
		return a * b;
	case DIV:
		if (b == UINT64_MAX) /* the lowest number divided by -1 would trap */
			return -a;
		return b ? (uint64_t)((int64_t)a / (int64_t)b) : evaluation_note(run, FAULT_BAD_RULE);
	case MOD:
		return b ? a % b : evaluation_note(run, FAULT_BAD_RULE);
	case SHL:
		return b < 64 ? a << b : 0;
	case SHR:
		return b < 64 ? a >> b : 0;
	case SHRA:
		return (uint64_t)((int64_t)a >> min_u64(b, 63));
	case EQ:
		return order == 0;
	case NE:
		return order != 0;
	case GE:
		return order >= 0;
	case GT:
		return order > 0;
	case LE:
		return order <= 0;
	case LT:
		return order < 0;
	default:
		return evaluation_note(run, FAULT_BAD_RULE);
	}
}

/* For the operations that push one value. */
static uint64_t compute(struct evaluation *run, uint8_t operation)
{
	struct cursor *program = &run->program;

	switch (operation) {
	case LIT0 ... LIT31:
		return operation - LIT0;
	case BREG0 ... BREG31:
		return register_plus_offset(run, operation - BREG0);
	case BREGX:
		return register_plus_offset(run, cursor_uleb128(program));
	case CONST1U:
		return cursor_u8(program);
	case CONST1S:
		return (uint64_t)(int8_t)cursor_u8(program);
	case CONST2U:
		return cursor_u16(program);
	case CONST2S:
		return (uint64_t)(int16_t)cursor_u16(program);
	case CONST4U:
		return cursor_u32(program);
	case CONST4S:
		return (uint64_t)(int32_t)cursor_u32(program);
	case CONST8U:
	case CONST8S:
		return cursor_u64(program);
	case CONSTU:
	case CONSTS:
		return cursor_leb128(program, operation == CONSTS);
	case DUP:
	case OVER:
		return peek(run, operation == OVER);
	case PICK:
		return peek(run, cursor_u8(program));
	case DEREF:
		return load(run, run->state->is_32_bit ? 4 : 8);
	case DEREF_SIZE:
		return load(run, cursor_u8(program));
	case ABS:
		return (int64_t)peek(run, 0) < 0 ? -evaluation_pop(run) : evaluation_pop(run);
	case NEG:
		return -evaluation_pop(run);
	case NOT:
		return ~evaluation_pop(run);
	case PLUS_UCONST:
		return evaluation_pop(run) + cursor_uleb128(program);
	default:
		return combine(run, operation);
	}
}

void expression_execute(struct evaluation *run, uint8_t operation)
{
	switch (operation) {
	case NOP:
		break;
	case DROP:
		evaluation_pop(run);
		break;
	case SWAP:
	case ROT:
		sink(run, operation == SWAP ? 1 : 2);
		break;
	case SKIP:
	case BRA:
		jump(run, operation == SKIP || evaluation_pop(run));
		break;
	default:
		evaluation_push(run, compute(run, operation));
	}
}

enum frame_fault expression_evaluate(const uint8_t *bytes, size_t size, const struct frame_state *state,
				     const uint64_t *cfa, uint64_t *result)
{
	struct cursor program = cursor_over(bytes, size, FRAME_DATA_SWAPPED);
	struct evaluation run = { state, program, program };

	if (cfa)
		evaluation_push(&run, *cfa);
	for (int steps = 0; steps < EXPRESSION_MAX_STEPS && run.program.left && !run.fault; steps++)
		expression_execute(&run, cursor_u8(&run.program));
	if (run.program.left || run.program.overrun)
		evaluation_note(&run, FAULT_BAD_RULE);
	*result = evaluation_pop(&run) & (state->is_32_bit ? UINT32_MAX : UINT64_MAX);
	return run.fault;
}
