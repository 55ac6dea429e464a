/* Instruction decoding for an architecture that the machine need not be. */
#include "arch/effect.h"
#include "helpers/unit.h"

TEST(aarch64_jumps_have_targets_and_calls_have_none)
{
	/* As LLVM assembles them, one after another from `start`. */
	const uint64_t start = 0x1000;
	const struct {
		uint8_t code[4];
		uint64_t target;
	} cases[] = {
		{ { 0x1f, 0x20, 0x03, 0xd5 }, 0 }, /* nop */
		{ { 0xff, 0xff, 0xff, 0x17 }, start }, /* b */
		{ { 0xc1, 0xff, 0xff, 0x54 }, start }, /* b.ne */
		{ { 0xa1, 0xff, 0xff, 0xb4 }, start }, /* cbz */
		{ { 0x82, 0xff, 0xff, 0x35 }, start }, /* cbnz */
		{ { 0x63, 0xff, 0x47, 0xb6 }, start }, /* tbz */
		{ { 0x43, 0xff, 0x0f, 0x37 }, start }, /* tbnz */
		{ { 0xf9, 0xff, 0xff, 0x97 }, 0 }, /* bl */
		{ { 0x01, 0x00, 0x00, 0x14 }, start + 0x24 }, /* b */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(effect_decode(ARCH_AARCH64, cases[i].code, 4, start + 4 * i).target,
				 cases[i].target);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		aarch64_jumps_have_targets_and_calls_have_none) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
