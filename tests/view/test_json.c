#include "helpers/unit.h"

#include <math.h>

#include "view/json.h"

static void write_nested(struct json *json)
{
	json_object(json, NULL);
	json_array(json, "a");
	json_unsigned(json, NULL, 1);
	json_object(json, NULL);
	json_end(json);
	json_array(json, NULL);
	json_end(json);
	json_end(json);
	json_escaped_key(json, "b\"");
	json_object(json, NULL);
	json_null(json, "c");
	json_finish(json);
}

TEST(each_spacing_places_commas_and_brackets)
{
	static const char *const expected[] = {
		[JSON_SPACED] = "{\"a\": [1, {}, []], \"b\\\"\": {\"c\": null}}\n",
		[JSON_COMPACT] = "{\"a\":[1,{},[]],\"b\\\"\":{\"c\":null}}\n",
		[JSON_PERF] = "{\"a\" : [1, {}, []], \"b\\\"\" : {\"c\" : null}}\n",
	};

	for (size_t spacing = 0; spacing < ARRAY_SIZE(expected); spacing++) {
		CLEANUP(buffer_free) struct buffer out = { 0 };
		struct json json = { &out, spacing };

		/* Twice, since a finished writer starts afresh. */
		for (int round = 0; round < 2; round++, out.size = 0) {
			write_nested(&json);
			assert_string_equal(buffer_text(&out), expected[spacing]);
		}
	}
}

TEST(values_keep_their_whole_range)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = { &out };

	json_unsigned(&json, NULL, UINT64_MAX);
	json_signed(&json, NULL, INT64_MIN);
	json_signed(&json, NULL, 0);
	json_hex(&json, NULL, UINT64_MAX);
	json_bytes(&json, NULL, "\0\xff", 2);
	json_real(&json, NULL, -2.0 / 3, 2);
	json_real(&json, NULL, NAN, 2);
	json_real(&json, NULL, INFINITY, 0);
	json_bool(&json, NULL, false);
	assert_string_equal(buffer_text(&out), "18446744073709551615, -9223372036854775808, 0, "
					       "\"0xffffffffffffffff\", \"00ff\", -0.67, null, null, false");
}

TEST(a_missing_text_leaves_no_key_and_no_comma)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = { &out };

	json_object(&json, NULL);
	json_text(&json, "first", NULL);
	json_text(&json, "empty", "");
	json_text(&json, "last", NULL);
	json_end(&json);
	assert_string_equal(buffer_text(&out), "{\"empty\": \"\"}");
}

TEST(a_string_is_escaped_alike_whole_and_in_pieces)
{
	static const char text[] = "a\"\\\n\0\x7f\xc3\xa9\xff\xe2\x80\xa8\xf0\x9f\x98\x80\xe2\x80";
	static const char expected[] =
		"\"a\\\"\\\\\\u000a\\u0000\\u007f\xc3\xa9\\ufffd\\u2028\xf0\x9f\x98\x80\\ufffd\\ufffd\"";
	CLEANUP(buffer_free) struct buffer whole = { 0 }, pieces = { 0 };
	struct json json = { &pieces };

	json_text_sized(&(struct json){ &whole }, NULL, text, sizeof(text) - 1);
	assert_string_equal(buffer_text(&whole), expected);
	json_string_begin(&json, NULL);
	for (size_t i = 0; i < sizeof(text) - 1; i++)
		buffer_char(&pieces, text[i]);
	json_string_end(&json);
	assert_string_equal(buffer_text(&pieces), expected);
}

TEST(display_text_keeps_bad_bytes_apart)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = { &out };

	json_display_text(&json, NULL, "\xfe\"");
	json_display_text(&json, NULL, "\xff\"");
	json_display_text(&json, NULL, NULL);
	assert_string_equal(buffer_text(&out), "\"\\\\xfe\\\"\", \"\\\\xff\\\"\", \"\"");
}

TEST(rows_have_a_line_each_and_survive_a_flush)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = json_document(&out, "rows");

	json_row(&json);
	json_end(&json);
	assert_string_equal(buffer_text(&out), "{\"json_version\": 1, \"rows\": [\n {}");
	out.size = 0;
	json_row(&json);
	json_bool(&json, "last", true);
	json_finish(&json);
	assert_string_equal(buffer_text(&out), ",\n {\"last\": true}]}\n");
}

TEST(a_failed_buffer_is_left_alone)
{
	struct buffer out = { .failed = true };
	struct json json = { &out };

	json_display_text(&json, "name", "\"");
	write_nested(&json);
	assert_true(out.failed);
	assert_int_equal(out.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spacing_places_commas_and_brackets),
		cmocka_unit_test(values_keep_their_whole_range),
		cmocka_unit_test(a_missing_text_leaves_no_key_and_no_comma),
		cmocka_unit_test(a_string_is_escaped_alike_whole_and_in_pieces),
		cmocka_unit_test(display_text_keeps_bad_bytes_apart),
		cmocka_unit_test(rows_have_a_line_each_and_survive_a_flush),
		cmocka_unit_test(a_failed_buffer_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
