#include "unwind/cfi_row.h"

/* DW_CFA_*. The first three carry an operand in their low six bits. */
enum opcode {
	ADVANCE_LOC = 0x40,
	OFFSET = 0x80,
	RESTORE = 0xc0,
	NOP = 0x00,
	SET_LOC,
	ADVANCE_LOC1,
	ADVANCE_LOC2,
	ADVANCE_LOC4,
	OFFSET_EXTENDED,
	RESTORE_EXTENDED,
	UNDEFINED,
	SAME_VALUE,
	REGISTER,
	REMEMBER_STATE,
	RESTORE_STATE,
	DEF_CFA,
	DEF_CFA_REGISTER,
	DEF_CFA_OFFSET,
	DEF_CFA_EXPRESSION,
	EXPRESSION,
	OFFSET_EXTENDED_SF,
	DEF_CFA_SF,
	DEF_CFA_OFFSET_SF,
	VAL_OFFSET,
	VAL_OFFSET_SF,
	VAL_EXPRESSION,
	AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
	AARCH64_NEGATE_RA_STATE,
	GNU_ARGS_SIZE,
	GNU_NEGATIVE_OFFSET_EXTENDED,
};

enum {
	OPERAND_BITS = 0x3f,
	MAX_REMEMBERED = 16,
	MAX_EXPRESSION_SIZE = 1024
};

/* The CFA's register and offset outlast an expression: a later instruction may set just one of them. */
struct state {
	struct cfi_row row;
	uint8_t cfa_register;
	uint64_t cfa_offset;
};

struct interpreter {
	const struct cfi_entry *entry;
	struct cursor program;
	uint64_t location; /* from the start of the function */
	uint64_t row_start; /* likewise */
	struct state now;
	struct cfi_row initial;
	struct cfi_rule ignored; /* takes the rules of registers that are not followed */
	size_t depth;
	struct state remembered[MAX_REMEMBERED];
};

static uint8_t read_register(struct interpreter *run)
{
	return (uint8_t)min_u64(cursor_uleb128(&run->program), FRAME_REGISTERS);
}

static struct cfi_rule *rule_of(struct interpreter *run, uint8_t number)
{
	return number < FRAME_REGISTERS ? &run->now.row.registers[number] : &run->ignored;
}

static uint64_t read_factored(struct interpreter *run, bool is_signed)
{
	return cursor_leb128(&run->program, is_signed) * (uint64_t)run->entry->data_alignment;
}

static struct cfi_rule read_expression(struct interpreter *run, enum cfi_how how)
{
	uint64_t size = cursor_uleb128(&run->program);

	if (size > MAX_EXPRESSION_SIZE)
		cursor_fail(&run->program);
	return (struct cfi_rule){ how, .expression_size = (uint32_t)size,
				  .expression = cursor_bytes(&run->program, size) };
}

static struct cfi_rule initial_rule(const struct interpreter *run, uint8_t number)
{
	return number < FRAME_REGISTERS ? run->initial.registers[number] : (struct cfi_rule){ 0 };
}

/* For the instructions whose first operand is the register that they describe. */
static struct cfi_rule read_rule(struct interpreter *run, enum opcode opcode, uint8_t number)
{
	switch (opcode) {
	case OFFSET_EXTENDED:
	case OFFSET_EXTENDED_SF:
		return (struct cfi_rule){ CFI_AT_OFFSET,
					  .offset = read_factored(run, opcode != OFFSET_EXTENDED) };
	case GNU_NEGATIVE_OFFSET_EXTENDED:
		return (struct cfi_rule){ CFI_AT_OFFSET, .offset = -read_factored(run, false) };
	case VAL_OFFSET:
	case VAL_OFFSET_SF:
		return (struct cfi_rule){ CFI_IS_OFFSET, .offset = read_factored(run, opcode != VAL_OFFSET) };
	case RESTORE_EXTENDED:
		return initial_rule(run, number);
	case UNDEFINED:
		return (struct cfi_rule){ CFI_UNDEFINED };
	case SAME_VALUE:
		return (struct cfi_rule){ CFI_SAME };
	case REGISTER:
		return (struct cfi_rule){ CFI_IN_REGISTER, .source = read_register(run) };
	case EXPRESSION:
		return read_expression(run, CFI_AT_EXPRESSION);
	case VAL_EXPRESSION:
		return read_expression(run, CFI_IS_EXPRESSION);
	default:
		cursor_fail(&run->program);
		return (struct cfi_rule){ 0 };
	}
}

static void define_cfa(struct interpreter *run, enum opcode opcode)
{
	struct state *now = &run->now;
	bool names_register = opcode != DEF_CFA_OFFSET && opcode != DEF_CFA_OFFSET_SF;

	if (names_register)
		now->cfa_register = read_register(run);
	if (opcode == DEF_CFA_SF || opcode == DEF_CFA_OFFSET_SF)
		now->cfa_offset = read_factored(run, true);
	else if (opcode != DEF_CFA_REGISTER)
		now->cfa_offset = cursor_uleb128(&run->program);
	if (names_register || now->row.cfa.how == CFI_IN_REGISTER)
		now->row.cfa =
			(struct cfi_rule){ CFI_IN_REGISTER, now->cfa_register, .offset = now->cfa_offset };
}

static void advance(struct interpreter *run, uint64_t steps)
{
	run->location = saturating_add(run->location, steps * run->entry->code_alignment);
}

static void execute(struct interpreter *run, enum opcode opcode)
{
	struct cursor *program = &run->program;
	uint8_t number;

	switch (opcode) {
	case NOP:
	/* Signatures are stripped from every return address, so whether there is one does not matter. */
	case AARCH64_NEGATE_RA_STATE:
	case AARCH64_NEGATE_RA_STATE_WITH_PC:
		break;
	case SET_LOC:
		run->location =
			cfi_read_pointer(program, run->entry->pointer_encoding, &run->entry->section) -
			run->entry->start;
		break;
	case ADVANCE_LOC1:
		advance(run, cursor_u8(program));
		break;
	case ADVANCE_LOC2:
		advance(run, cursor_u16(program));
		break;
	case ADVANCE_LOC4:
		advance(run, cursor_u32(program));
		break;
	case REMEMBER_STATE:
		if (run->depth < MAX_REMEMBERED)
			run->remembered[run->depth++] = run->now;
		else
			cursor_fail(program);
		break;
	case RESTORE_STATE:
		if (run->depth)
			run->now = run->remembered[--run->depth];
		else
			cursor_fail(program);
		break;
	case DEF_CFA:
	case DEF_CFA_SF:
	case DEF_CFA_REGISTER:
	case DEF_CFA_OFFSET:
	case DEF_CFA_OFFSET_SF:
		define_cfa(run, opcode);
		break;
	case DEF_CFA_EXPRESSION:
		run->now.row.cfa = read_expression(run, CFI_IS_EXPRESSION);
		break;
	case GNU_ARGS_SIZE:
		cursor_uleb128(program);
		break;
	default:
		number = read_register(run);
		*rule_of(run, number) = read_rule(run, opcode, number);
	}
}

static bool run_until(struct interpreter *run, struct cursor program, uint64_t location)
{
	run->program = program;
	while (run->program.left && run->location <= location) {
		uint8_t byte = cursor_u8(&run->program), operand = byte & OPERAND_BITS;

		run->row_start = run->location;
		switch (byte & ~OPERAND_BITS) {
		case ADVANCE_LOC:
			advance(run, operand);
			break;
		case OFFSET:
			*rule_of(run, operand) = read_rule(run, OFFSET_EXTENDED, operand);
			break;
		case RESTORE:
			*rule_of(run, operand) = initial_rule(run, operand);
			break;
		default:
			execute(run, byte);
		}
	}
	return !run->program.overrun;
}

bool cfi_row_at(const struct cfi_entry *entry, struct elf_address address, struct cfi_row *row)
{
	uint64_t location = address.value - entry->start;
	struct interpreter run; /* large, and `remembered` needs no clearing */

	memset(&run, 0, offsetof(struct interpreter, remembered));
	run.entry = entry;
	if (!run_until(&run, entry->common_program, location))
		return false;
	run.initial = run.now.row;
	if (!run_until(&run, entry->program, location))
		return false;
	*row = run.now.row;
	row->start = run.row_start;
	row->end = run.location > location ? min_u64(run.location, entry->size) : entry->size;
	return row->cfa.how != CFI_UNSPECIFIED;
}
