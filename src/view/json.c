#include "view/json.h"

#include <math.h>

#include "base/text.h"

static void append_escape(struct buffer *out, const uint8_t *character, size_t length)
{
	unsigned code = length ? character[0] : 0xfffd;

	if (code == '"' || code == '\\') {
		buffer_char(out, '\\');
		buffer_char(out, (char)code);
		return;
	}
	/* Only characters of up to three bytes come here. */
	if (length > 1)
		code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++)
		code = code << 6 | (character[i] & 0x3f);
	buffer_string(out, "\\u");
	buffer_hex_padded(out, code, 4, '0');
}

/* The number of bytes at the start that need no escape. */
static size_t plain_size(const char *text, size_t size)
{
	size_t at = 0, length;

	while (at < size && text[at] != '"' && text[at] != '\\' &&
	       (length = text_harmless_size(text + at, size - at)))
		at += length;
	return at;
}

void json_quote_(struct buffer *out, const char *text, size_t size)
{
	buffer_char(out, '"');
	for (size_t at = 0, length; at < size; at += length) {
		length = plain_size(text + at, size - at);
		if (LIKELY(length)) {
			buffer_append(out, text + at, length);
			continue;
		}
		length = utf8_character_size(text + at, size - at);
		append_escape(out, (const uint8_t *)text + at, length);
		length += !length;
	}
	buffer_char(out, '"');
}

struct json json_document(struct buffer *out, const char *array)
{
	struct json json = { out };

	json_object(&json, NULL);
	/* docs/reference/compatibility.md says when the number rises. */
	json_unsigned(&json, "json_version", 1);
	if (array)
		json_array(&json, array);
	return json;
}

void json_escaped_key(struct json *json, const char *key)
{
	json_text(json, NULL, key);
	buffer_string(json->out, json->spacing == JSON_COMPACT ? ":"
				 : json->spacing == JSON_PERF  ? " : "
							       : ": ");
	json->comma_size = 0;
}

void json_row(struct json *json)
{
	buffer_string(json->out, json->comma_size ? ",\n" : "\n");
	buffer_repeat(json->out, ' ', json->depth / 2);
	json->comma_size = 0;
	json_object(json, NULL);
}

void json_finish(struct json *json)
{
	while (json->depth)
		json_end(json);
	buffer_char(json->out, '\n');
	json->comma_size = 0;
}

void json_real(struct json *json, const char *key, double value, int decimals)
{
	if (isfinite(value))
		buffer_printf(json_value(json, key), "%.*f", decimals, value);
	else
		json_null(json, key);
}

struct buffer *json_string_begin(struct json *json, const char *key)
{
	buffer_char(json_value(json, key), '"');
	json->string_start = json->out->size;
	return json->out;
}

void json_string_end(struct json *json)
{
	struct buffer *out = json->out;
	size_t start = json->string_start, size = out->size - start;
	CLEANUP(buffer_free) struct buffer copy = { 0 };

	if (out->failed || plain_size(out->bytes + start, size) == size) {
		buffer_char(out, '"');
		return;
	}
	buffer_append(&copy, out->bytes + start, size);
	out->size = start - 1;
	json_quote_(out, copy.bytes, copy.size);
	out->failed |= copy.failed;
}

void json_display_text(struct json *json, const char *key, const char *text)
{
	text_append(json_string_begin(json, key), text ? text : "");
	json_string_end(json);
}

void json_hex(struct json *json, const char *key, uint64_t value)
{
	buffer_string(json_value(json, key), "\"0x");
	buffer_hex(json->out, value);
	buffer_char(json->out, '"');
}

void json_bytes(struct json *json, const char *key, const void *bytes, size_t size)
{
	buffer_hex_bytes(json_string_begin(json, key), bytes, size);
	buffer_char(json->out, '"');
}
