#include "helpers/unit.h"

#include <stdio.h>

#include "base/cursor.h"
#include "base/interner.h"
#include "base/lines.h"
#include "base/text.h"

TEST(cursor_stops_at_the_end)
{
	const uint8_t bytes[] = { 1, 2, 3, 4, 5 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes), true);

	assert_int_equal(cursor_u32(&cursor), 0x01020304);
	assert_false(cursor.overrun);
	assert_int_equal(cursor_u16(&cursor), 0);
	assert_true(cursor.overrun);
	assert_int_equal(cursor_u8(&cursor), 0);

	cursor = cursor_over(bytes, sizeof(bytes), false);
	assert_null(cursor_array(&cursor, 1ULL << 61, 8));
}

TEST(cursor_reads_leb128)
{
	const uint8_t bytes[] = { 0xe5, 0x8e, 0x26, 0xc0, 0xbb, 0x78 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes), false);

	assert_int_equal(cursor_uleb128(&cursor), 624485);
	assert_int_equal(cursor_sleb128(&cursor), -123456);
}

TEST(map_keeps_every_key)
{
	MAP(uint64_t) map = { 0 };

	for (uint64_t key = 0; key < 50000; key++) {
		uint64_t *value = map_put(&map, &key);

		assert_int_equal(*value, 0);
		*value = key * 3;
	}
	for (uint64_t key = 0; key < 50000; key++)
		assert_int_equal(*map_get(&map, &key), key * 3);
	assert_null(map_get(&map, &(uint64_t){ 50000 }));
	map_free(&map);
}

TEST(numbers_match_printf)
{
	const int64_t values[] = { 0, 9, 10, -1, 255, 4096, INT64_MAX, INT64_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		CLEANUP(buffer_free) struct buffer out = { 0 };
		long value = values[i];
		char expected[200];

		buffer_signed(&out, value, 6);
		buffer_signed(&out, value, -6);
		buffer_unsigned_padded(&out, value, 9, '0');
		buffer_hex_padded(&out, value, 18, ' ');
		snprintf(expected, sizeof(expected), "%6ld%-6ld%09lu%18lx", value, value, value, value);
		assert_string_equal(buffer_text(&out), expected);
	}
}

TEST(names_become_harmless)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const char *name = "\033[2J\n\xc3\xa9\xff\xc2\x9b\xed\xa0\x80";

	assert_int_equal(text_append(&out, name), text_width(name));
	assert_string_equal(buffer_text(&out), "\\x1b[2J\\x0a\xc3\xa9\\xff\\xc2\\x9b\\xed\\xa0\\x80");
}

TEST(lines_end_in_any_way)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "\xef\xbb\xbf", "" },
		{ "\xef\xbb", "\xef\xbb|" },
		{ "a\nb", "a|b|" },
		{ "\xef\xbb\xbf"
		  "a\r\n\r\nb\r\n",
		  "a||b|" },
		{ "a\r\rb\r", "a||b|" },
		{ "a\rb\r\nc\nd\r", "a|b|c|d|" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(buffer_free) struct buffer out = { 0 };
		struct lines lines = lines_over(cases[i][0], strlen(cases[i][0]));
		size_t size;

		for (const char *line; (line = lines_next(&lines, &size));)
			buffer_printf(&out, "%.*s|", (int)size, line);
		assert_string_equal(buffer_text(&out), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursor_stops_at_the_end), cmocka_unit_test(cursor_reads_leb128),
		cmocka_unit_test(map_keeps_every_key),	   cmocka_unit_test(numbers_match_printf),
		cmocka_unit_test(names_become_harmless),   cmocka_unit_test(lines_end_in_any_way),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
