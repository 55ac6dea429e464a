#include "base/text.h"

#include <ctype.h>
#include <errno.h>

size_t utf8_character_size(const char *text, size_t size)
{
	const uint8_t *bytes = (const uint8_t *)text;
	uint8_t first = bytes[0];

	if (first < 0x80)
		return 1;

	size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;

	if (first < 0xc2 || first > 0xf4 || size < length)
		return 0;

	/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
	uint8_t low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
	uint8_t high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;

	if (bytes[1] < low || bytes[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

size_t text_harmless_wide_size_(const char *text, size_t size)
{
	const uint8_t *bytes = (const uint8_t *)text;
	size_t length = utf8_character_size(text, size);

	if (length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0)
		return 0;
	if (length == 3 && bytes[0] == 0xe2) {
		unsigned code = 0x2000 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f);

		/* Line and paragraph separators, and the marks that override the direction of text. */
		if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
			return 0;
	}
	return length;
}

/* With a NULL buffer, only counts. */
static size_t escape(struct buffer *buffer, const char *text, size_t size)
{
	size_t width = 0, done = 0, at = 0;

	while (at < size) {
		size_t length = text_harmless_size(text + at, size - at);

		if (LIKELY(length)) {
			at += length;
			width++;
			continue;
		}
		if (buffer) {
			buffer_append(buffer, text + done, at - done);
			buffer_string(buffer, "\\x");
			buffer_hex_bytes(buffer, text + at, 1);
		}
		done = ++at;
		width += 4;
	}
	if (buffer)
		buffer_append(buffer, text + done, size - done);
	return width;
}

size_t text_append_sized(struct buffer *buffer, const char *text, size_t size)
{
	return escape(buffer, text, size);
}

size_t text_width(const char *text)
{
	return escape(NULL, text, strlen(text));
}

void text_append_padded(struct buffer *buffer, const char *text, int width)
{
	if (width > 0)
		buffer_repeat(buffer, ' ', width - (ptrdiff_t)text_width(text));
	buffer_repeat(buffer, ' ', -(ptrdiff_t)text_append(buffer, text) - width);
}

unsigned text_distance(const char *a, const char *b)
{
	enum {
		MAX_LENGTH = 63
	};
	size_t a_length = strnlen(a, MAX_LENGTH), b_length = strnlen(b, MAX_LENGTH);
	unsigned row[MAX_LENGTH + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		unsigned diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			unsigned changed = diagonal + (a[i] != b[j]);

			diagonal = row[j + 1];
			row[j + 1] = min_u64(changed, min_u64(row[j], diagonal) + 1);
		}
	}
	return row[b_length];
}

bool text_to_u64(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10);
	return !errno && !*end;
}

bool text_passes_any_(const char *text, bool (*test)(const char *, const char *), const char *const *words)
{
	while (*words && !test(text, *words))
		words++;
	return *words;
}

const char *number_grouped(uint64_t value, char scratch[GROUPED_SIZE])
{
	char *next = scratch + GROUPED_SIZE;

	*--next = 0;
	for (int digits = 0; value || !digits; value /= 10, digits++) {
		if (digits && digits % 3 == 0)
			*--next = ',';
		*--next = (char)('0' + value % 10);
	}
	return next;
}
