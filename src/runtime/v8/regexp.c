/*
 * The code of a regular expression does not point to its source. But the expression is among the arguments
 * of some caller, and points to the code.
 */
#include "runtime/v8/code.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/script.h"

enum {
	REGEXP_DATA = 24,
	DATA_MAX_SIZE = 80, /* the code for Latin-1 and for UTF-16 is within it */
	ARRAY_SOURCE = 24,
	DATA_SOURCE = 16,
	WRAPPED_CODE = 8,
	MAX_STACK_WORDS = 2048,
	MAX_TRIES = 256
};

/* Returns the data of the expression that `word` is, if that has the code; or 0. */
static uint64_t data_with_code(struct v8_walk *v8, uint64_t word, uint64_t code)
{
	const struct v8_types *types = &v8->layout->types;
	uint64_t data = v8_type(v8, word) == types->regexp ? v8_peek(v8, word - 1 + REGEXP_DATA) : word;
	int32_t type = v8_type(v8, data);

	if (type != types->regexp_data && (type != types->fixed_array || data == word))
		return 0;
	for (uint64_t offset = DATA_SOURCE; offset < DATA_MAX_SIZE; offset += 8) {
		uint64_t field = v8_peek(v8, data - 1 + offset);

		if (field == code || (v8_type(v8, field) == types->code_wrapper &&
				      v8_peek(v8, field - 1 + WRAPPED_CODE) == code))
			return data;
	}
	return 0;
}

static uint64_t find_data(struct v8_walk *v8, uint64_t code, uint64_t frame_pointer)
{
	uint64_t data = 0;

	for (size_t i = 0, tries = 0; i < MAX_STACK_WORDS && tries < MAX_TRIES && !data; i++) {
		uint64_t word = v8_peek(v8, frame_pointer + 8 * i);

		tries += v8_is_object(word);
		data = data_with_code(v8, word, code);
	}
	return data;
}

static void append_flags(uint32_t flags, struct buffer *name)
{
	static const char by_bit[] = "gimyusldv";

	for (const char *flag = "dgilmsuvy"; *flag; flag++)
		if (flags >> (strchr(by_bit, *flag) - by_bit) & 1)
			buffer_char(name, *flag);
}

const struct v8_code *v8_describe_regexp(struct v8_walk *v8, const struct v8_code *code,
					 const struct v8_clues *clues)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint64_t data = find_data(v8, code->object, clues->frame_pointer);

	if (!data)
		return NULL;

	bool is_array = v8_type(v8, data) == v8->layout->types.fixed_array;
	uint64_t source = is_array ? ARRAY_SOURCE : DATA_SOURCE;

	if (v8->version->regexp_mark)
		buffer_printf(&name, "RegExp.%c src: '", v8->version->regexp_mark);
	else
		buffer_string(&name, "RegExp:");
	v8_append_string(v8, v8_field(v8, data, source), 2 * V8_MAX_NAME, &name);
	if (v8->version->regexp_mark) {
		buffer_string(&name, "' flags: '");
		append_flags(v8_smi(v8, data, source + 8), &name);
		buffer_char(&name, '\'');
	}
	return v8->memory->failed ? NULL : v8_keep_named_code(v8, code, &name);
}
