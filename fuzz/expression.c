/*
 * A DWARF expression, as CFI and as the location of a variable. The input is a byte of choices, a counted
 * expression for the frame base, and the expression. Operands that refer to a unit get one from ./app.
 */
#include "unwind/expression.h"

#include "fuzz.h"
#include "unwind/location.h"

#define STACK_START 0x7f0000

static struct dwarf_unit *some_unit(void)
{
	static struct image *image;
	static const struct routine *routine;

	if (!image)
		REQUIRE(succeeds(image_open(&(struct image_identity){ IMAGE_FILE, "app" },
					    &(struct image_search){ 0 }, &image)));
	for (uint64_t address = 0; !routine && address < 1 << 16; address += 16)
		REQUIRE(succeeds(image_routine_at(image, ELF_ADDRESS(address), &routine)));
	REQUIRE(routine);
	return routine_outermost(routine)->unit;
}

static enum frame_fault entry_value(void *context, struct entry_query query, uint64_t *value)
{
	(void)context;
	*value = query.register_number + query.parameter.offset;
	return query.register_number % 2 ? FAULT_NONE : FAULT_ENTRY_VALUE;
}

void fuzz_expression(struct cursor input)
{
	uint64_t stack[16], cfa = STACK_START + 64, value;
	struct frame_state state = { .stack = (uint8_t *)stack, STACK_START, sizeof(stack) };

	for (unsigned i = 0; i < ARRAY_SIZE(stack); i++) {
		stack[i] = STACK_START + 8 * i;
		frame_state_set(&state, i, i % 2 ? stack[i] : (uint64_t)INT64_MIN >> i);
	}

	uint8_t choices = cursor_u8(&input);
	struct cursor base = cursor_split(&input, cursor_u8(&input) % 8);
	size_t size = 1 + choices % DATUM_SIZE;
	const struct location location = { choices & 0x20 ? LOCATION_FIXED : LOCATION_LISTED, input.left,
					   input.at, .unit = some_unit() };
	const struct location_frame frame = {
		.state = &state,
		.last_register = 16,
		.cfa = choices & 0x40 ? 0 : cfa,
		.base = { base.left ? LOCATION_FIXED : LOCATION_NONE, base.left, base.at,
			  .unit = some_unit() },
		.entry_value = choices & 0x80 ? NULL : entry_value,
	};
	struct stack_slot slot;
	struct datum datum;

	expression_evaluate(input.at, input.left, &state, frame.cfa ? &cfa : NULL, &value);
	location_compute(&location, &frame, &value);
	location_stack_base(&location, &frame.base, &slot);
	location_is_slot(&location, &frame.base, &slot);
	location_read(&location, &frame, size, &datum);
	for (size_t i = 0; i < DATUM_SIZE; i++)
		REQUIRE(datum.known >> i & 1 || !datum.bytes[i]);
}
