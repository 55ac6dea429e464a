#include "arguments/prologue.h"

#include "arguments/scalars.h"
#include "image/code.h"
#include "image/dwarf/constants.h"

enum {
	MAX_STEPS = 512,
	MAX_ARGUMENT_OFFSET = 1 << 12
};

/* Where one byte is: in a register, counted from its low end, or in the frame. */
struct byte_place {
	uint8_t number; /* or NO_REGISTER */
	int64_t offset;
};

struct prologue {
	const struct code_map *code;
	const struct frame_convention *convention;
	size_t count; /* of the steps that every call runs through */
	struct location frame_base;
};

static bool covers(const struct code_step *step, int64_t byte, int64_t *slot)
{
	return code_step_slot(step, slot) && *slot <= byte && byte < *slot + step->effect.width;
}

/* Moves `place` to where the byte was before the step. False if the step made it. */
static bool undo(const struct code_step *step, bool may_be_bit, struct byte_place *place)
{
	const struct effect *effect = &step->effect;
	int64_t slot;

	if (place->number == NO_REGISTER) {
		if (!effect->stores || !covers(step, place->offset, &slot))
			return true;
		*place = (struct byte_place){ effect->from, place->offset - slot };
		return effect->from != NO_REGISTER;
	}
	if (effect->flow == FLOW_CALL)
		return false;
	if (!(effect->written >> place->number & 1) || (may_be_bit && effect->keeps_low_bit))
		return true;
	if (effect->to != place->number || place->offset >= effect->moved)
		return false;
	place->number = effect->from;
	if (effect->from != NO_REGISTER)
		return true;
	if (!code_step_slot(step, &slot))
		return false;
	place->offset += slot;
	return true;
}

static bool is_argument(const struct prologue *prologue, struct byte_place place)
{
	if (place.number == NO_REGISTER)
		return place.offset >= 0 && place.offset < MAX_ARGUMENT_OFFSET;
	return memchr(prologue->convention->arguments, place.number, prologue->convention->argument_count);
}

/* Where the first value of one byte of a variable's slot was on entry. */
static bool trace(const struct prologue *prologue, int64_t variable, unsigned byte, bool may_be_bit,
		  struct byte_place *place)
{
	const struct code_step *steps = prologue->code->steps.items;
	size_t store = 0;
	int64_t slot;

	*place = (struct byte_place){ NO_REGISTER, variable + byte };
	if (variable >= 0)
		return is_argument(prologue, *place);
	for (; store < prologue->count; store++) {
		if (steps[store].effect.stores && covers(&steps[store], place->offset, &slot))
			break;
		/* A call may fill it through its address, and a later store is then an assignment. */
		if (steps[store].effect.takes_address && code_step_slot(&steps[store], &slot) &&
		    slot == variable)
			return false;
	}
	if (store == prologue->count)
		return false;
	for (size_t i = store + 1; i--;)
		if (!undo(&steps[i], may_be_bit, place))
			return false;
	return is_argument(prologue, *place);
}

static void append_place(const struct prologue *prologue, struct passing *passing, struct byte_place place)
{
	uint32_t above_return = place.offset + 8;

	if (place.number == NO_REGISTER)
		PASSING_APPEND(passing, DW_OP_breg0 + prologue->convention->stack_pointer,
			       above_return | 0x80, above_return >> 7);
	else if (place.offset)
		PASSING_APPEND(passing, DW_OP_breg0 + place.number, 0, DW_OP_const1u, 8 * place.offset,
			       DW_OP_shr, DW_OP_stack_value);
	else
		PASSING_APPEND(passing, DW_OP_reg0 + place.number);
}

/* Makes a piece of each run of bytes that came side by side. Returns the registers used, a bit for each. */
static uint32_t describe(const struct prologue *prologue, int64_t slot, uint32_t wanted, bool may_be_bit,
			 struct passing *passing)
{
	struct byte_place places[DATUM_SIZE];
	unsigned size = DATUM_SIZE - __builtin_clz(wanted);
	uint32_t found = 0, registers = 0;

	for (unsigned byte = 0; byte < size; byte++)
		found |= (uint32_t)trace(prologue, slot, byte, may_be_bit, &places[byte]) << byte;
	for (unsigned start = 0, end; start < size; start = end) {
		bool is_found = found >> start & 1;

		for (end = start + 1; end < size && (found >> end & 1) == is_found; end++)
			if (is_found && (places[end].number != places[start].number ||
					 places[end].offset != places[start].offset + end - start))
				break;
		if (is_found)
			append_place(prologue, passing, places[start]);
		if (is_found && places[start].number != NO_REGISTER)
			registers |= 1U << places[start].number;
		if (start || end < size)
			PASSING_APPEND(passing, DW_OP_piece, end - start);
	}
	if (!(found & wanted) || passing->location.size > MAX_PASSING)
		*passing = (struct passing){ 0 };
	return registers;
}

static uint32_t find_passing(const struct prologue *prologue, struct location stated,
			     const struct data_type *type, struct passing *passing)
{
	uint32_t wanted = value_shown_bytes(type);
	struct stack_slot place;
	bool is_indirect = !location_is_slot(&stated, &prologue->frame_base, &place);
	int64_t slot;

	if (stated.kind != LOCATION_FIXED || !wanted)
		return 0;
	if (is_indirect && stated.bytes[--stated.size] != DW_OP_deref)
		return 0;
	if (!location_is_slot(&stated, &prologue->frame_base, &place) ||
	    !frame_shape_slot(prologue->code->settled, place, &slot))
		return 0;
	passing->is_indirect = is_indirect;
	return describe(prologue, slot, is_indirect ? 0xff : wanted,
			type->kind == DATA_BOOL || type->kind == DATA_ENUM, passing);
}

/* rustc does not say that it has optimised a function, and it may have dropped a constant parameter. */
static bool is_better_traced(const struct prologue *prologue, const struct location *stated,
			     const struct data_type *type)
{
	struct stack_slot place;
	int64_t slot, operand;

	if (type->kind == DATA_FLOAT || !location_is_slot(stated, &prologue->frame_base, &place) ||
	    !frame_shape_slot(prologue->code->settled, place, &slot))
		return false;
	for (const struct code_step *step = prologue->code->steps.items;
	     step < prologue->code->steps.items + prologue->count; step++)
		if (step->effect.stores && covers(step, slot, &operand))
			return true;
	return slot >= 0;
}

struct error *prologue_find_passings(struct value_body *body)
{
	struct image *image = body->binary->image;
	const struct routine *function = body->routine;
	struct prologue prologue = { &body->code, frame_convention(ARCH_X86_64), 0,
				     image_frame_base_at(image, function, function->entry) };
	uint32_t used = 0;

	if (image_arch(image) != ARCH_X86_64 || body->is_optimised || body->is_traced)
		return NULL;
	body->is_traced = true;
	TRY(value_body_need_code(body));
	while (prologue.count < min_u64(body->code.steps.count, MAX_STEPS) &&
	       body->code.steps.items[prologue.count].effect.flow <= FLOW_CALL)
		prologue.count++;
	/* From the last, so that a register which two slots get is not credited to the earlier by mistake. */
	for (uint32_t i = function->parameter_count; i--;) {
		const struct parameter *parameter = &function->parameters[i];
		struct passing *passing = &body->passings[i];
		struct location stated = image_parameter_at(image, parameter, function->entry, true);

		if (passing->location.kind &&
		    (function->language != LANGUAGE_RUST || stated.kind != LOCATION_FIXED ||
		     !is_better_traced(&prologue, &stated, parameter->type)))
			continue;
		*passing = (struct passing){ 0 };

		uint32_t registers = find_passing(&prologue, stated, parameter->type, passing);

		if (registers & used)
			*passing = (struct passing){ 0 };
		used |= registers;
	}
	return NULL;
}
