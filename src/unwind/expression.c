#include "unwind/expression.h"

#include "image/dwarf/constants.h"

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

static uint64_t combine(struct evaluation *run, uint8_t operation)
{
	uint64_t b = evaluation_pop(run), a = evaluation_pop(run);
	int order = COMPARE((int64_t)a, (int64_t)b);

	switch (operation) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		if (b == UINT64_MAX) /* the lowest number divided by -1 would trap */
			return -a;
		return b ? (uint64_t)((int64_t)a / (int64_t)b) : evaluation_note(run, FAULT_BAD_RULE);
	case DW_OP_mod:
		return b ? a % b : evaluation_note(run, FAULT_BAD_RULE);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)a >> min_u64(b, 63));
	case DW_OP_eq:
		return order == 0;
	case DW_OP_ne:
		return order != 0;
	case DW_OP_ge:
		return order >= 0;
	case DW_OP_gt:
		return order > 0;
	case DW_OP_le:
		return order <= 0;
	case DW_OP_lt:
		return order < 0;
	default:
		return evaluation_note(run, FAULT_BAD_RULE);
	}
}

/* For the operations that push one value. DW_OP_addr leads to a binary's data, which no sample holds. */
static uint64_t compute(struct evaluation *run, uint8_t operation)
{
	struct cursor *program = &run->program;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return operation - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(run, operation - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(run, cursor_uleb128(program));
	case DW_OP_const1u:
		return cursor_u8(program);
	case DW_OP_const1s:
		return (uint64_t)(int8_t)cursor_u8(program);
	case DW_OP_const2u:
		return cursor_u16(program);
	case DW_OP_const2s:
		return (uint64_t)(int16_t)cursor_u16(program);
	case DW_OP_const4u:
		return cursor_u32(program);
	case DW_OP_const4s:
		return (uint64_t)(int32_t)cursor_u32(program);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return cursor_u64(program);
	case DW_OP_constu:
	case DW_OP_consts:
		return cursor_leb128(program, operation == DW_OP_consts);
	case DW_OP_dup:
	case DW_OP_over:
		return peek(run, operation == DW_OP_over);
	case DW_OP_pick:
		return peek(run, cursor_u8(program));
	case DW_OP_deref:
		return load(run, run->state->is_32_bit ? 4 : 8);
	case DW_OP_deref_size:
		return load(run, cursor_u8(program));
	case DW_OP_abs:
		return (int64_t)peek(run, 0) < 0 ? -evaluation_pop(run) : evaluation_pop(run);
	case DW_OP_neg:
		return -evaluation_pop(run);
	case DW_OP_not:
		return ~evaluation_pop(run);
	case DW_OP_plus_uconst:
		return evaluation_pop(run) + cursor_uleb128(program);
	default:
		return combine(run, operation);
	}
}

void expression_execute(struct evaluation *run, uint8_t operation)
{
	switch (operation) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		evaluation_pop(run);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink(run, operation == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		jump(run, operation == DW_OP_skip || evaluation_pop(run));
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
