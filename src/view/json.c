#include "view/json.h"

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

void json_string_sized(struct buffer *out, const char *text, size_t size)
{
	size_t done = 0;

	buffer_char(out, '"');
	for (size_t at = 0, length; at < size; at += length) {
		length = text_harmless_size(text + at, size - at);
		if (LIKELY(length && text[at] != '"' && text[at] != '\\'))
			continue;
		length = utf8_character_size(text + at, size - at);
		buffer_append(out, text + done, at - done);
		append_escape(out, (const uint8_t *)text + at, length);
		length += !length;
		done = at + length;
	}
	buffer_append(out, text + done, size - done);
	buffer_char(out, '"');
}
