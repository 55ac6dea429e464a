#include "unwind/location.h"

#include "image/dwarf/constants.h"
#include "unwind/expression.h"

/* What the operations since the last piece describe. */
enum described {
	DESCRIBED_MEMORY, /* or nothing, if the stack is empty */
	DESCRIBED_VALUE,
	DESCRIBED_BYTES
};

struct reading {
	struct evaluation run;
	const struct location *location;
	const struct location_frame *frame;
	enum described described;
	struct cursor bytes; /* for DESCRIBED_BYTES */
	/* Since a conversion; the stack machine would divide and compare with a sign. */
	bool is_wide_unsigned;
};

enum frame_fault datum_load(struct datum *datum, size_t offset, size_t size, const struct frame_state *state,
			    uint64_t address)
{
	for (size_t done = 0; done < size && offset + done < DATUM_SIZE; done += 8) {
		uint64_t word;
		enum frame_fault fault =
			frame_state_load_sized(state, address + done, min_u64(size - done, 8), &word);

		if (fault)
			return fault;
		datum_set(datum, offset + done, size - done, word);
	}
	return FAULT_NONE;
}

/* Reads the register of a DW_OP_reg or DW_OP_breg, whichever `first` and `extended` name. Or NO_ID. */
static uint32_t register_operand(struct cursor *program, uint8_t operation, uint8_t first, uint8_t extended)
{
	if (operation == extended)
		return min_u64(cursor_uleb128(program), UINT16_MAX);
	return operation >= first && operation < first + 32 ? (uint32_t)(operation - first) : NO_ID;
}

static bool parse_frame_base(const struct location *base, struct stack_slot *slot)
{
	struct cursor program = cursor_over(base->bytes, base->size, FRAME_DATA_SWAPPED);
	uint8_t operation = cursor_u8(&program);

	*slot = (struct stack_slot){ register_operand(&program, operation, DW_OP_breg0, DW_OP_bregx) };
	if (slot->base != NO_ID)
		slot->offset = cursor_sleb128(&program);
	else
		slot->base = register_operand(&program, operation, DW_OP_reg0, DW_OP_regx);
	/* LLVM 19 adds an offset to the CFA where a function pushes arguments. */
	if (operation == DW_OP_call_frame_cfa && program.left) {
		bool has_offset = cursor_u8(&program) == DW_OP_consts;

		slot->offset = cursor_sleb128(&program);
		if (!has_offset || cursor_u8(&program) != DW_OP_plus)
			return false;
	}
	return (slot->base != NO_ID || operation == DW_OP_call_frame_cfa) && !program.left &&
	       !program.overrun;
}

static bool parse_slot(struct cursor *program, const struct location *frame_base, struct stack_slot *slot)
{
	uint8_t operation = cursor_u8(program);

	*slot = (struct stack_slot){ register_operand(program, operation, DW_OP_breg0, DW_OP_bregx) };
	if (slot->base == NO_ID && (operation != DW_OP_fbreg || !parse_frame_base(frame_base, slot)))
		return false;
	slot->offset = (int64_t)((uint64_t)slot->offset + (uint64_t)cursor_sleb128(program));
	return !program->overrun;
}

bool location_stack_base(const struct location *location, const struct location *frame_base,
			 struct stack_slot *slot)
{
	struct cursor program = cursor_over(location->bytes, location->size, FRAME_DATA_SWAPPED);

	return location->kind >= LOCATION_FIXED && parse_slot(&program, frame_base, slot);
}

bool location_is_slot(const struct location *location, const struct location *frame_base,
		      struct stack_slot *slot)
{
	struct cursor program = cursor_over(location->bytes, location->size, FRAME_DATA_SWAPPED);

	return location->kind >= LOCATION_FIXED && parse_slot(&program, frame_base, slot) && !program.left;
}

static uint64_t read_register(struct reading *reading, uint32_t number)
{
	const struct location_frame *frame = reading->frame;
	uint64_t value = 0;

	if (!frame_state_register(reading->run.state, number, &value))
		return value;
	if (number <= frame->last_register)
		evaluation_note(&reading->run, FAULT_UNKNOWN_REGISTER);
	else if (!frame->vector || !frame->vector(frame->vectors, number, &value))
		evaluation_note(&reading->run, FAULT_VECTOR_REGISTER);
	return value;
}

static uint64_t read_cfa(struct reading *reading)
{
	return reading->frame->cfa ? reading->frame->cfa : evaluation_note(&reading->run, FAULT_NO_FRAME);
}

static uint64_t read_frame_base(struct reading *reading)
{
	struct stack_slot base;

	if (!parse_frame_base(&reading->frame->base, &base))
		return evaluation_note(&reading->run, FAULT_NO_FRAME);
	return (base.base == NO_ID ? read_cfa(reading) : read_register(reading, base.base)) +
	       (uint64_t)base.offset;
}

static uint64_t ask_for_entry_value(struct reading *reading, struct entry_query query)
{
	const struct location_frame *frame = reading->frame;
	uint64_t value = 0;

	evaluation_note(&reading->run, frame->entry_value ? frame->entry_value(frame->context, query, &value)
							  : FAULT_ENTRY_VALUE);
	return value;
}

static uint64_t read_entry_value(struct reading *reading)
{
	struct cursor *program = &reading->run.program;
	struct cursor inner = cursor_split(program, cursor_uleb128(program));
	uint8_t operation = cursor_u8(&inner);
	uint32_t number = register_operand(&inner, operation, DW_OP_reg0, DW_OP_regx);

	if (operation == DW_OP_regval_type || operation == DW_OP_GNU_regval_type ||
	    (number != NO_ID && number > reading->frame->last_register))
		return evaluation_note(&reading->run, FAULT_VECTOR_REGISTER);
	if (number == NO_ID || inner.left)
		return evaluation_note(&reading->run, FAULT_ENTRY_VALUE);
	return ask_for_entry_value(reading, (struct entry_query){ number });
}

static uint64_t convert(struct reading *reading)
{
	uint64_t type = cursor_uleb128(&reading->run.program), value = evaluation_pop(&reading->run);
	unsigned bits = 64;
	bool is_signed = true;

	if (type && !location_integer_type(reading->location, type, &bits, &is_signed))
		return evaluation_note(&reading->run, FAULT_BAD_RULE);
	reading->is_wide_unsigned = bits == 64 && !is_signed;
	value <<= 64 - bits;
	return is_signed ? (uint64_t)((int64_t)value >> (64 - bits)) : value >> (64 - bits);
}

static uint64_t relocate(struct reading *reading, uint64_t address)
{
	return address ? address + reading->frame->bias : evaluation_note(&reading->run, FAULT_OPTIMISED_OUT);
}

/* Returns false for an operation that pushes nothing, or that CFI has too. */
static bool compute(struct reading *reading, uint8_t operation, uint64_t *value)
{
	struct cursor *program = &reading->run.program;

	switch (operation) {
	case DW_OP_addr:
		*value = relocate(reading, cursor_u64(program));
		return true;
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		*value = relocate(reading, location_address(reading->location, cursor_uleb128(program)));
		return true;
	case DW_OP_fbreg:
		*value = read_frame_base(reading) + (uint64_t)cursor_sleb128(program);
		return true;
	case DW_OP_call_frame_cfa:
		*value = read_cfa(reading);
		return true;
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		*value = read_entry_value(reading);
		return true;
	case DW_OP_GNU_parameter_ref:
		*value = ask_for_entry_value(
			reading, (struct entry_query){
					 NO_ID, location_parameter(reading->location, cursor_u32(program)) });
		return true;
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		*value = convert(reading);
		return true;
	default:
		return false;
	}
}

/* gcc shifts by negative counts where it has miscounted a member's bits. */
static bool shifts_too_far(const struct evaluation *run, uint8_t operation)
{
	return operation >= DW_OP_shl && operation <= DW_OP_shra && run->depth &&
	       run->stack[run->depth - 1] >= 64;
}

static void execute(struct reading *reading, uint8_t operation)
{
	struct evaluation *run = &reading->run;
	uint32_t number = register_operand(&run->program, operation, DW_OP_reg0, DW_OP_regx);
	uint64_t value;

	if (number != NO_ID) {
		evaluation_push(run, read_register(reading, number));
		reading->described = DESCRIBED_VALUE;
	} else if (compute(reading, operation, &value)) {
		evaluation_push(run, value);
	} else if (operation == DW_OP_stack_value) {
		reading->described = DESCRIBED_VALUE;
	} else if (operation == DW_OP_implicit_value) {
		reading->bytes = cursor_split(&run->program, cursor_uleb128(&run->program));
		reading->described = DESCRIBED_BYTES;
	} else if (operation == DW_OP_implicit_pointer || operation == DW_OP_GNU_implicit_pointer ||
		   operation == DW_OP_GNU_uninit) {
		evaluation_note(run, FAULT_OPTIMISED_OUT);
		cursor_fail(&run->program);
	} else if (operation == DW_OP_regval_type || operation == DW_OP_GNU_regval_type) {
		evaluation_note(run, FAULT_VECTOR_REGISTER);
		cursor_fail(&run->program);
	} else if (shifts_too_far(run, operation) ||
		   (reading->is_wide_unsigned &&
		    (operation == DW_OP_div || (operation >= DW_OP_ge && operation <= DW_OP_lt)))) {
		evaluation_note(run, FAULT_BAD_RULE);
	} else {
		expression_execute(run, operation);
	}
}

/* For a piece in the middle of a register or a value, such as x86's ah. False for any other. */
static bool skip_low_bits(struct reading *reading, uint64_t skipped, uint64_t bits)
{
	struct evaluation *run = &reading->run;

	if (reading->described != DESCRIBED_VALUE || !run->depth || skipped >= 64 || bits > 64 - skipped)
		return false;
	run->stack[run->depth - 1] >>= skipped;
	return true;
}

/* Runs to the end of a piece, and returns its size in bytes; UINT64_MAX for the whole. */
static uint64_t run_piece(struct reading *reading)
{
	struct evaluation *run = &reading->run;

	run->depth = run->fault = 0;
	reading->described = DESCRIBED_MEMORY;
	for (int steps = 0; steps < EXPRESSION_MAX_STEPS && run->program.left; steps++) {
		uint8_t operation = cursor_u8(&run->program);
		bool had_fault = run->fault;

		if (operation == DW_OP_piece)
			return cursor_uleb128(&run->program);
		if (operation == DW_OP_bit_piece) {
			uint64_t bits = cursor_uleb128(&run->program),
				 skipped = cursor_uleb128(&run->program);

			if (!(bits % 8) && (!skipped || skip_low_bits(reading, skipped, bits)))
				return bits / 8;
			evaluation_note(run, FAULT_BAD_RULE);
			break;
		}
		/* The pieces after a fault are read only if this one ends at once. */
		if (had_fault && (operation != DW_OP_stack_value || run->fault == FAULT_BAD_RULE))
			break;
		execute(reading, operation);
	}
	if (run->program.left || run->program.overrun)
		evaluation_note(run, FAULT_BAD_RULE);
	cursor_fail(&run->program);
	return UINT64_MAX;
}

static enum frame_fault take_piece(struct reading *reading, size_t offset, size_t size, struct datum *datum)
{
	struct evaluation *run = &reading->run;

	if (run->fault)
		return run->fault;
	if (reading->described == DESCRIBED_BYTES) {
		for (size_t i = 0; i < size && reading->bytes.left; i++)
			datum_set(datum, offset + i, 1, cursor_u8(&reading->bytes));
		return FAULT_NONE;
	}
	if (!run->depth)
		return FAULT_OPTIMISED_OUT;
	if (reading->described == DESCRIBED_MEMORY)
		return datum_load(datum, offset, size, run->state, evaluation_pop(run));
	datum_set(datum, offset, size, evaluation_pop(run));
	return FAULT_NONE;
}

static void begin(struct reading *reading, const struct location *location,
		  const struct location_frame *frame)
{
	reading->run.state = frame->state;
	reading->run.whole = reading->run.program =
		cursor_over(location->bytes, location->size, FRAME_DATA_SWAPPED);
	reading->location = location;
	reading->frame = frame;
	reading->is_wide_unsigned = false;
}

enum frame_fault location_read(const struct location *location, const struct location_frame *frame,
			       size_t size, struct datum *datum)
{
	enum frame_fault first = FAULT_NONE;
	struct reading reading;

	*datum = (struct datum){ 0 };
	if (location->kind == LOCATION_NONE)
		return FAULT_OPTIMISED_OUT;
	if (location->kind == LOCATION_NUMBER) {
		datum_set(datum, 0, size, location->number);
		return FAULT_NONE;
	}
	if (location->kind == LOCATION_BYTES) {
		for (size_t i = 0; i < size && i < location->size; i++)
			datum_set(datum, i, 1, location->bytes[i]);
		return FAULT_NONE;
	}
	begin(&reading, location, frame);
	for (size_t offset = 0, piece, count = 0; offset < size && reading.run.program.left;
	     offset += piece) {
		/* A branch can lead back to an empty piece for ever. */
		if (count++ == EXPRESSION_MAX_STEPS) {
			*datum = (struct datum){ 0 };
			return FAULT_BAD_RULE;
		}
		piece = min_u64(run_piece(&reading), size - offset);

		enum frame_fault fault = take_piece(&reading, offset, piece, datum);

		first = first ? first : fault;
	}
	return first;
}

enum frame_fault location_compute(const struct location *location, const struct location_frame *frame,
				  uint64_t *value)
{
	struct reading reading;

	if (location->kind < LOCATION_FIXED)
		return FAULT_OPTIMISED_OUT;
	begin(&reading, location, frame);
	if (run_piece(&reading) != UINT64_MAX)
		return FAULT_BAD_RULE;
	*value = evaluation_pop(&reading.run);
	return reading.run.fault;
}
