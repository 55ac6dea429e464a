/* The parts of CFI that compilers seldom emit. What they do emit is compared with readelf elsewhere. */
#include "helpers/unwind_world.h"

#include "unwind/cfi_row.h"
#include "unwind/expression.h"
#include "unwind/location.h"

#define COMMON(encoding) BYTES(1, 'z', 'R', 0, 1, 0x78, 16, 1, encoding, 0x0c, 7, 8, 0x90, 1)

static struct cfi_section section_of(struct bytes bytes, uint64_t address)
{
	return (struct cfi_section){ bytes.at, bytes.size, ELF_ADDRESS(address) };
}

static struct bytes frames(void)
{
	return (struct bytes){ (const uint8_t *)buffer_text(&world.frames), world.frames.size };
}

static void index_frames(uint64_t address, struct cfi_section header)
{
	cfi_table_destroy(world.table);
	assert_ok(cfi_table_from_eh_frame(section_of(frames(), address), header, &world.table));
}

static bool row_at(uint64_t address, struct cfi_row *row)
{
	struct cfi_entry entry;

	return cfi_table_find(world.table, ELF_ADDRESS(address), &entry) &&
	       cfi_row_at(&entry, ELF_ADDRESS(address), row);
}

static void assert_covers(uint64_t start, uint64_t size)
{
	struct cfi_row row;

	assert_false(row_at(start - 1, &row));
	assert_true(row_at(start, &row));
	assert_true(row_at(start + size - 1, &row));
	assert_false(row_at(start + size, &row));
}

TEST(pointers_come_in_every_encoding)
{
	/* The section is at 0x1000, and the FDE's range at 0x101e. */
	const struct {
		uint8_t encoding;
		struct bytes range;
		uint64_t start;
	} cases[] = {
		{ 0x00, BYTES(0, 0x20, 0, 0, 1, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0), 0x100002000 },
		{ 0x01, BYTES(0x80, 0x40, 9, 0), 0x2000 },
		{ 0x02, BYTES(0, 0x90, 9, 0, 0), 0x9000 },
		{ 0x03, BYTES(0, 0, 0, 0x90, 9, 0, 0, 0, 0), 0x90000000 },
		{ 0x19, BYTES(0x62, 9, 0), 0x1000 },
		{ 0x1a, BYTES(0xe2, 0xfe, 9, 0, 0), 0xf00 },
		{ 0x1b, BYTES(0xe2, 0xfe, 0xff, 0xff, 9, 0, 0, 0, 0), 0xf00 },
		{ 0x1c, BYTES(2, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0), 0x1020 },
		{ 0x50, BYTES(7, 7, 0, 0x30, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0), 0x3000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		world_begin(ARCH_X86_64);
		append_entries(&world.frames, COMMON(cases[i].encoding), cases[i].range, NO_BYTES);
		index_frames(0x1000, (struct cfi_section){ 0 });
		assert_covers(cases[i].start, 9);
	}
}

TEST(an_unsound_header_is_passed_over)
{
	/* Two entries at 0x1016 and 0x1039, for 0x100 and 0x200. The header's rows are in the wrong order. */
	struct bytes header = BYTES(1, 3, 3, 0x3b, 0, 0x10, 0, 0, 2, 0, 0, 0, 0, 2, 0, 0, 0x39, 0x10, 0, 0, 0,
				    1, 0, 0, 0x16, 0x10, 0, 0);

	world_begin(ARCH_X86_64);
	append_entries(&world.frames, COMMON(2), BYTES(0, 1, 9, 0, 0), NO_BYTES);
	append_entries(&world.frames, COMMON(2), BYTES(0, 2, 9, 0, 0), NO_BYTES);
	for (size_t size = 0; size <= header.size; size++) {
		index_frames(0x1000, section_of((struct bytes){ header.at, size }, 0));
		assert_covers(0x100, 9);
		assert_covers(0x200, 9);
	}
}

static void assert_jit_covers(struct bytes before, struct bytes after, uint64_t code_size, uint64_t start)
{
	CLEANUP(buffer_free) struct buffer data = { 0 };

	buffer_append(&data, before.at, before.size);
	buffer_append(&data, after.at, after.size);
	cfi_table_destroy(world.table);
	assert_ok(cfi_table_from_jit((uint8_t *)data.bytes, data.size, 8, code_size, &world.table));
	assert_covers(start, 9);
}

TEST(jit_records_have_their_header_at_either_end)
{
	struct bytes header = BYTES(1, 0x1b, 0xff, 0xff, 4, 0, 0, 0);
	struct cfi_row row;

	/* The entry's start is 0x4e bytes before its field, which is 0x1e into the frames. */
	world_begin(ARCH_X86_64);
	append_entries(&world.frames, COMMON(0x1a), BYTES(0xb2, 0xff, 9, 0, 0), NO_BYTES);
	assert_jit_covers(frames(), header, 0x2b, 0);
	assert_jit_covers(frames(), header, 0x40, 0x10);
	assert_jit_covers(header, frames(), 0x40, 0x18);
	assert_jit_covers(frames(), header, 9, 0); /* a writer that assumes another distance */

	cfi_table_destroy(world.table);
	assert_ok(cfi_table_from_jit(header.at, header.size, header.size, 0x40, &world.table));
	assert_false(row_at(0, &row));
}

TEST(rare_instructions_make_rows)
{
	struct cfi_row row = { 0 };

	world_begin(ARCH_X86_64);

	uint64_t start =
		add_function(BYTES(0x12, 6, 0x7d, /* def_cfa_sf rbp, -3 */
				   0x11, 3, 0x7e, /* offset_extended_sf rbx, -2 */
				   0x14, 12, 2, /* val_offset r12, 2 */
				   0x2f, 13, 1, /* GNU_negative_offset_extended r13, 1 */
				   0x05, 70, 4, /* offset_extended, of a register that is not followed */
				   0x2e, 16, /* GNU_args_size */
				   0x0a, 0x04, 4, 0, 0, 0, /* remember_state; advance_loc4 4 */
				   0x0f, 1, 0x30, 0x09, 16, 5, /* def_cfa_expression; rip is in rdi */
				   0x01, 8, 0, 0x40, 0, 0, 0, 0, 0, /* set_loc 8 */
				   0x0d, 7, 0x06, 16, /* def_cfa_register rsp; restore_extended rip */
				   0x41, 0x0b, /* advance_loc 1; restore_state */
				   0x41, 0x0b)); /* and once too often */

	index_frames(0, (struct cfi_section){ 0 });
	assert_true(row_at(start + 3, &row));
	assert_true(row.cfa.source == 6 && row.cfa.offset == 24);
	assert_true(row.registers[3].how == CFI_AT_OFFSET && row.registers[3].offset == 16);
	assert_true(row.registers[12].how == CFI_IS_OFFSET && row.registers[12].offset == (uint64_t)-16);
	assert_true(row.registers[13].how == CFI_AT_OFFSET && row.registers[13].offset == 8);
	assert_true(row_at(start + 7, &row));
	assert_true(row.cfa.how == CFI_IS_EXPRESSION && row.registers[16].source == 5);
	assert_true(row_at(start + 8, &row));
	assert_true(row.cfa.source == 7 && row.cfa.offset == 24 && row.registers[16].how == CFI_AT_OFFSET);
	assert_true(row_at(start + 9, &row));
	assert_int_equal(row.cfa.source, 6);
	assert_false(row_at(start + 10, &row));
}

TEST(expressions_compute_or_say_why_not)
{
	const uint64_t stack[] = { 0x1122334455667788, 5 };
	const struct frame_state frame = {
		1 << 7, { [7] = 0x1000 }, (const uint8_t *)stack, 0x1000, sizeof(stack)
	};
	const struct {
		struct bytes program;
		int64_t result;
		enum frame_fault fault;
	} cases[] = {
		{ BYTES(0x77, 8, 0x06), 5 },
		{ BYTES(0x92, 7, 1, 0x94, 2), 0x6677 },
		{ BYTES(0x09, 0xf9, 0x32, 0x1b), -3 }, /* -7 / 2 */
		{ BYTES(0x0b, 0xf9, 0xff, 0x19, 0x34, 0x1d), 3 }, /* abs(-7) % 4 */
		{ BYTES(0x11, 0x78, 0x31, 0x26, 0x23, 1), -3 }, /* (-8 >> 1) + 1 */
		{ BYTES(0x31, 0x32, 0x33, 0x17, 0x1c, 0x1e), -3 }, /* 1 2 3 rot is 3 1 2; 3 * (1 - 2) */
		{ BYTES(0x31, 0x35, 0x16, 0x14, 0x15, 1, 0x13, 0x24),
		  32 }, /* swap; over; pick; drop; 1 << 5 */
		{ BYTES(0x31, 0x1f, 0x30, 0x2d), 1 }, /* -1 < 0 */
		{ BYTES(0x33, 0x31, 0x1c, 0x12, 0x28, 0xfa, 0xff, 0x20), -1 }, /* counts down to 0; not */
		{ BYTES(0x31, 0x08, 63, 0x24, 0x09, 0xff, 0x1b), INT64_MIN },
		{ BYTES(0x77, 9, 0x06), .fault = FAULT_ABOVE_COPY },
		{ BYTES(0x77, 0x7f, 0x06), .fault = FAULT_BELOW_COPY },
		{ BYTES(0x76, 0), .fault = FAULT_UNKNOWN_REGISTER },
		{ BYTES(0x31, 0x30, 0x1b), .fault = FAULT_BAD_RULE },
		{ BYTES(0x31, 0x22), .fault = FAULT_BAD_RULE },
		{ BYTES(0x31, 0x2f, 0xfd, 0xff), .fault = FAULT_BAD_RULE }, /* never ends */
		{ BYTES(0x31, 0x2f, 0xfc, 0xff), .fault = FAULT_BAD_RULE }, /* pushes for ever */
		{ BYTES(0x31, 0x2f, 0x00, 0x80), .fault = FAULT_BAD_RULE },
		{ BYTES(0x0c, 1), .fault = FAULT_BAD_RULE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t result;

		assert_int_equal(expression_evaluate(cases[i].program.at, cases[i].program.size, &frame, NULL,
						     &result),
				 cases[i].fault);
		if (!cases[i].fault)
			assert_int_equal(result, cases[i].result);
	}
}

static uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed >> 33;
}

TEST(damaged_tables_and_code_give_only_mapped_frames)
{
	uint64_t seed = 1, ends_seen = 0;

	for (int round = 0; round < 4000; round++) {
		world_begin(round % 2 ? ARCH_X86_64 : ARCH_AARCH64);
		add_function(
			BYTES(0x41, 0x0e, 16, 0x86, 2, 0x0a, 0x43, 0x0d, 6, 0x41, 0x0b, 0x9e, 1, 0x9d, 2));
		add_function(
			BYTES(0x0f, 5, 0x77, 8, 0x06, 0x38, 0x22, 0x10, 6, 2, 0x76, 0, 0x16, 30, 1, 0x06));
		add_root();
		add_code(round % 3 ? CODE_BINARY : CODE_GENERATED, NO_BYTES);
		for (int i = 0; i < 3; i++)
			world.frames.bytes[next_random(&seed) % world.frames.size] = (char)next_random(&seed);
		for (size_t i = 0; i < FUNCTION_SIZE; i++) {
			uint64_t pick = next_random(&seed);

			world.code[3][i] = (uint8_t)next_random(&seed);
			world.stack[i] = pick % 2 ? SLOT(pick / 2 % 300) : CODE_START + pick / 2 % 0x480;
		}
		world.sample.stack_size = world.sample.stack_capacity = next_random(&seed) % 2048;
		world.registers[6] = world.registers[29] = SLOT(2);
		world.registers[30] = world.stack[9];

		struct unwind_stack stack = unwind_from(CODE_START + next_random(&seed) % 0x400);

		for (size_t i = 0; i < stack.count; i++)
			assert_in_range(stack.frames[i].address.value, CODE_START, CODE_START + 0x400);
		ends_seen |= 1U << stack.end;
	}
	assert_true(__builtin_popcountll(ends_seen) >= 5);
}

TEST(a_location_that_loops_through_an_empty_piece_ends)
{
	/* DW_OP_lit1, DW_OP_stack_value, DW_OP_piece 0, DW_OP_skip -7 */
	static const uint8_t bytes[] = { 0x31, 0x9f, 0x93, 0, 0x2f, 0xf9, 0xff };
	const struct location location = { LOCATION_LISTED, sizeof(bytes), bytes };
	const struct location_frame frame = { &(struct frame_state){ 0 } };
	struct datum datum;

	assert_int_equal(location_read(&location, &frame, 8, &datum), FAULT_BAD_RULE);
	assert_int_equal(datum.known, 0);
}

TEST(a_piece_may_lie_above_the_lowest_byte_of_a_register)
{
	/* DW_OP_reg0, DW_OP_bit_piece 8 8, as clang describes ah; and the same of what rax points to. */
	static const uint8_t in_ah[] = { 0x50, 0x9d, 8, 8 }, in_memory[] = { 0x70, 0, 0x9d, 8, 8 };
	static const uint8_t stack[8] = { 1, 2 };
	const struct frame_state sampled = { 1, { 0x1234 }, stack, 0x1234, sizeof(stack) };
	const struct location_frame frame = { &sampled };
	struct datum datum;

	assert_int_equal(
		location_read(&(struct location){ LOCATION_LISTED, sizeof(in_ah), in_ah }, &frame, 2, &datum),
		FAULT_NONE);
	assert_int_equal(datum.bytes[0], 0x12);
	assert_int_equal(datum.known, 1);
	assert_int_equal(location_read(&(struct location){ LOCATION_LISTED, sizeof(in_memory), in_memory },
				       &frame, 1, &datum),
			 FAULT_BAD_RULE);
	assert_int_equal(datum.known, 0);
}

TEST(a_frame_base_may_be_an_offset_from_the_cfa)
{
	/* DW_OP_call_frame_cfa and DW_OP_consts -48, then DW_OP_plus or DW_OP_minus. */
	static const uint8_t sum[] = { 0x9c, 0x11, 0x50, 0x22 }, difference[] = { 0x9c, 0x11, 0x50, 0x1c };
	const struct location variable = { LOCATION_FIXED, 2,
					   (const uint8_t[]){ 0x91, 8 } }; /* DW_OP_fbreg */
	struct stack_slot slot;

	assert_true(location_is_slot(&variable, &(struct location){ LOCATION_FIXED, 4, sum }, &slot));
	assert_true(slot.base == NO_ID && slot.offset == -40);
	assert_false(location_is_slot(&variable, &(struct location){ LOCATION_FIXED, 3, sum }, &slot));
	assert_false(location_is_slot(&variable, &(struct location){ LOCATION_FIXED, 4, difference }, &slot));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pointers_come_in_every_encoding),
		cmocka_unit_test(an_unsound_header_is_passed_over),
		cmocka_unit_test(jit_records_have_their_header_at_either_end),
		cmocka_unit_test(rare_instructions_make_rows),
		cmocka_unit_test(expressions_compute_or_say_why_not),
		cmocka_unit_test(a_location_that_loops_through_an_empty_piece_ends),
		cmocka_unit_test(a_piece_may_lie_above_the_lowest_byte_of_a_register),
		cmocka_unit_test(a_frame_base_may_be_an_offset_from_the_cfa),
		cmocka_unit_test(damaged_tables_and_code_give_only_mapped_frames),
	};

	return cmocka_run_group_tests(tests, NULL, world_end);
}
