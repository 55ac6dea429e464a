/* Walks over constructed aarch64 stacks, for what a guest's recording does not show. */
#include "helpers/unwind_world.h"

enum {
	FP = 29,
	LR = 30
};

#define WORDS(...)                                                           \
	((struct bytes){ (const uint8_t *)(const uint32_t[]){ __VA_ARGS__ }, \
			 sizeof((uint32_t[]){ __VA_ARGS__ }) })

/* negate_ra_state; def_cfa_offset 48; x29 is saved at CFA - 32, and x30 at CFA - 24 */
#define KEEPS_RECORD BYTES(0x2d, 0x0e, 48, 0x9d, 4, 0x9e, 3)

TEST(signatures_are_stripped_whatever_the_address_size)
{
	static const uint64_t signatures[] = { 0, 0x0055000000000000, 0x0055a58000000000 };

	world_begin(ARCH_AARCH64);

	uint64_t leaf = add_function(NO_BYTES), caller = add_function(KEEPS_RECORD) + 8, root = add_root();

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		world.registers[LR] = caller | signatures[i];
		world.stack[3] = root | signatures[i];
		assert_stack(UNWIND_COMPLETE, leaf, caller, root);
	}
}

TEST(the_link_register_serves_only_once)
{
	world_begin(ARCH_AARCH64);

	uint64_t leaf = add_function(NO_BYTES);

	world.registers[LR] = leaf + 8;
	assert_stack(UNWIND_NO_INFORMATION, leaf, leaf + 8);
}

TEST(cfi_takes_over_from_a_record_at_an_unknown_depth)
{
	world_begin(ARCH_AARCH64);

	uint64_t code = add_code(CODE_GENERATED, NO_BYTES) + 8, caller = add_function(KEEPS_RECORD) + 8;
	uint64_t outer = add_function(BYTES(0x0e, 16, 0x9e, 2)) + 8, root = add_root();

	world.registers[LR] = root; /* stale */
	world.registers[FP] = SLOT(2);
	world.stack[2] = SLOT(20);
	world.stack[3] = caller | 0x0055000000000000;
	world.stack[21] = outer;
	world.stack[24] = root;
	assert_stack(UNWIND_COMPLETE, code, caller, outer, root);
}

TEST(generated_code_is_left_rightly_from_every_instruction)
{
	/* The instruction, the frame's size before it, and whether x29 and x30 then have other values. */
	static const struct {
		uint32_t word;
		size_t words;
		bool has_frame;
	} steps[] = {
		{ 0xd503233f, 0 }, /* paciasp */
		{ 0xd100c3ff, 0 }, /* sub sp, sp, #48 */
		{ 0xa9017bfd, 6 }, /* stp x29, x30, [sp, #16] */
		{ 0x910043fd, 6 }, /* add x29, sp, #16 */
		{ 0x94000010, 6, true }, /* bl */
		{ 0xa9417bfd, 6, true }, /* ldp x29, x30, [sp, #16] */
		{ 0xa8c353f3, 6 }, /* ldp x19, x20, [sp], #48 */
		{ 0xd50323bf, 0 }, /* autiasp */
		{ 0xd65f03c0, 0 }, /* ret */
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		world_begin(ARCH_AARCH64);

		/* The caller keeps no record, so it can be left only if the stack pointer is right. */
		uint64_t code = add_code(CODE_GENERATED, NO_BYTES);
		uint64_t caller = add_function(BYTES(0x0e, 16, 0x9e, 2)) + 8, root = add_root();

		for (size_t j = 0; j < ARRAY_SIZE(steps); j++)
			memcpy(&world.code[0][4 * j], &steps[j].word, 4);
		world.registers[LR] = steps[i].has_frame ? code + 20 : caller;
		world.registers[FP] = steps[i].has_frame ? SLOT(2) : 0;
		world.stack[3] = steps[i].has_frame ? caller : 0;
		world.stack[steps[i].words] = root;
		assert_stack(UNWIND_COMPLETE, code + 4 * i, caller, root);
	}
}

TEST(a_generated_loop_without_a_frame_is_left_by_the_link_register)
{
	world_begin(ARCH_AARCH64);

	/* nop; cbz x0, the ret; sub x0, x0, #1; b the cbz; ret */
	uint64_t code =
		add_code(CODE_GENERATED, WORDS(0xd503201f, 0xb4000060, 0xd1000400, 0x17fffffe, 0xd65f03c0));
	uint64_t caller = add_function(KEEPS_RECORD) + 8, root = add_root();

	world.registers[LR] = caller;
	world.registers[FP] = SLOT(2);
	world.stack[3] = root;
	for (uint64_t offset = 0; offset < 20; offset += 4)
		assert_stack(UNWIND_COMPLETE, code + offset, caller, root);
}

TEST(a_plt_is_left_from_every_instruction)
{
	for (uint64_t i = 0; i < 9; i++) {
		world_begin(ARCH_AARCH64);

		uint64_t plt = add_code(CODE_BINARY,
					WORDS(0xa9bf7bf0, 0xf00000f0, 0xf947fe11, 0x913fe210, 0xd61f0220,
					      0x90000110, 0xf9400211, 0x91000210, 0xd61f0220));
		uint64_t caller = add_function(BYTES(0x0e, 16, 0x9e, 2)) + 8, root = add_root();

		world.registers[LR] = caller;
		world.stack[i >= 1 && i <= 4 ? 2 : 0] = root;
		assert_stack(UNWIND_COMPLETE, plt + 4 * i, caller, root);
	}
}

TEST(a_missing_vdso_is_crossed_only_at_a_signal_frame)
{
	world_begin(ARCH_AARCH64);

	uint64_t handler = add_function(NO_BYTES), vdso = add_code(CODE_MISSING_VDSO, NO_BYTES) + 8;
	uint64_t interrupted = add_function(NO_BYTES), root = add_root();
	uint64_t *saved = &world.stack[(128 + 184) / 8];

	world.registers[LR] = vdso;
	world.registers[FP] = SLOT(600);
	saved[30] = root;
	saved[31] = SLOT(602);
	saved[32] = interrupted;
	assert_stack(UNWIND_MISSING_BINARY, handler, vdso);
	world.stack[601] = root;
	assert_stack(UNWIND_COMPLETE, handler, EXACT(vdso), EXACT(interrupted), root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signatures_are_stripped_whatever_the_address_size),
		cmocka_unit_test(the_link_register_serves_only_once),
		cmocka_unit_test(cfi_takes_over_from_a_record_at_an_unknown_depth),
		cmocka_unit_test(generated_code_is_left_rightly_from_every_instruction),
		cmocka_unit_test(a_generated_loop_without_a_frame_is_left_by_the_link_register),
		cmocka_unit_test(a_plt_is_left_from_every_instruction),
		cmocka_unit_test(a_missing_vdso_is_crossed_only_at_a_signal_frame),
	};

	return cmocka_run_group_tests(tests, NULL, world_end);
}
