/*
 * The streaming JSON writer, which places every brace, comma and quote. Whatever bytes go in, what comes out
 * is valid UTF-8 with no control character inside a value.
 *
 * Each function adds one value. `key` is its name in an object, and must need no escapes; in an array it is
 * NULL. The writer never looks back at its buffer, so the caller may flush that between values. As with any
 * buffer, the caller checks `out->failed` once.
 */
#pragma once

#include "base/buffer.h"

enum json_spacing {
	JSON_SPACED, /* {"a": 1, "b": 2} */
	JSON_COMPACT, /* {"a":1,"b":2} */
	JSON_PERF, /* {"a" : 1, "b" : 2}, as in `perf stat -j` */
};

/* With `out` set and the rest zeroed, it is ready. Objects and arrays nest at most 64 deep. */
struct json {
	struct buffer *out;
	enum json_spacing spacing;
	unsigned comma_size; /* how much of ", " goes before the next value */
	unsigned depth;
	uint64_t arrays; /* a bit for each open level, the innermost lowest */
	size_t string_start;
};

/* Opens the object that `--format json` prints, with its "json_version"; and in it `array`, unless NULL. */
struct json json_document(struct buffer *out, const char *array);

/*
 * Starts a value that the caller appends to the returned buffer: a number, or the output of another writer.
 */
static inline __attribute__((always_inline)) struct buffer *json_value(struct json *json, const char *key)
{
	struct buffer *out = json->out;
	enum json_spacing spacing = json->spacing;
	size_t comma_size = json->comma_size, length = key ? strlen(key) : 0;
	char *at = buffer_reserve(out, length + sizeof(", \"\" : "));

	json->comma_size = spacing == JSON_COMPACT ? 1 : 2;
	if (UNLIKELY(!at))
		return out;
	at = (char *)mempcpy(at, ", ", 2) - 2 + comma_size;
	if (key) {
		at = mempcpy(mempcpy(at, "\"", 1), key, length);
		if (LIKELY(spacing == JSON_SPACED))
			at = mempcpy(at, "\": ", 3);
		else
			at = spacing == JSON_COMPACT ? mempcpy(at, "\":", 2) : mempcpy(at, "\" : ", 4);
	}
	out->size = at - out->bytes;
	return out;
}

/* A key of any bytes. Its value follows, with a NULL key. */
void json_escaped_key(struct json *json, const char *key);

static inline void json_open_(struct json *json, const char *key, bool is_array)
{
	buffer_char(json_value(json, key), is_array ? '[' : '{');
	json->arrays = json->arrays << 1 | is_array;
	json->depth++;
	json->comma_size = 0;
}

static inline void json_object(struct json *json, const char *key)
{
	json_open_(json, key, false);
}

static inline void json_array(struct json *json, const char *key)
{
	json_open_(json, key, true);
}

/* Opens an object in an array, on a line of its own. */
void json_row(struct json *json);

/* Closes the innermost object or array. */
static inline void json_end(struct json *json)
{
	buffer_char(json->out, json->arrays & 1 ? ']' : '}');
	json->arrays >>= 1;
	json->depth--;
	json->comma_size = json->spacing == JSON_COMPACT ? 1 : 2;
}

/* Closes all that is open and ends the line. Another document may follow. */
void json_finish(struct json *json);

static inline void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	buffer_unsigned(json_value(json, key), value);
}

/* Adds nothing for 0, where that means unknown. */
static inline void json_nonzero(struct json *json, const char *key, uint64_t value)
{
	if (value)
		json_unsigned(json, key, value);
}

static inline void json_signed(struct json *json, const char *key, int64_t value)
{
	if (LIKELY(value >= 0))
		json_unsigned(json, key, value);
	else
		buffer_signed(json_value(json, key), value, 0);
}

/* JSON has no infinity and no NaN, so those become null. */
void json_real(struct json *json, const char *key, double value, int decimals);

static inline void json_bool(struct json *json, const char *key, bool value)
{
	buffer_string(json_value(json, key), value ? "true" : "false");
}

static inline void json_null(struct json *json, const char *key)
{
	buffer_string(json_value(json, key), "null");
}

void json_quote_(struct buffer *out, const char *text, size_t size);

/* A byte that is not UTF-8 becomes U+FFFD. */
static inline void json_text_sized(struct json *json, const char *key, const char *text, size_t size)
{
	json_quote_(json_value(json, key), text, size);
}

/* Adds nothing if `text` is NULL, since unknown keys are left out. */
static inline void json_text(struct json *json, const char *key, const char *text)
{
	if (text)
		json_text_sized(json, key, text, strlen(text));
}

/* As a terminal shows it, with \xNN for what is not harmless, so that different names stay different. */
void json_display_text(struct json *json, const char *key, const char *text);

/* A string of whatever is appended to the returned buffer until json_string_end(), which escapes it. */
struct buffer *json_string_begin(struct json *json, const char *key);
void json_string_end(struct json *json);

/* The string "0x…": JSON's numbers cannot hold every address. */
void json_hex(struct json *json, const char *key, uint64_t value);

/* A string of two hex digits for each byte. */
void json_bytes(struct json *json, const char *key, const void *bytes, size_t size);
