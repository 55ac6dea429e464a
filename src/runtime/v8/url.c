#include "runtime/v8/url.h"

#include <ctype.h>

#include "base/text.h"

void url_decode(struct buffer *text, size_t start)
{
	size_t size = start;

	for (size_t i = start; i < text->size; i++) {
		const char *at = text->bytes + i;
		bool is_escape = *at == '%' && i + 2 < text->size && isxdigit((uint8_t)at[1]) &&
				 isxdigit((uint8_t)at[2]);
		long byte = is_escape ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : 0;

		text->bytes[size++] = (char)(byte ?: *at);
		i += byte ? 2 : 0;
	}
	text->size = size;
}

void url_to_path(struct buffer *name)
{
	size_t prefix = strlen("file://");

	if (!text_starts_with(buffer_text(name), "file:///"))
		return;
	name->size = strcspn(name->bytes, "?#") - prefix;
	memmove(name->bytes, name->bytes + prefix, name->size);
	url_decode(name, 0);
}

static bool has_scheme(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz+-.");

	return length && name[length] == ':';
}

/* `floor` is where the path starts in `out`. */
static void append_parts(const char *path, size_t size, size_t floor, struct buffer *out)
{
	for (const char *end = path + size, *next; path < end; path = next + 1) {
		next = memchr(path, '/', end - path) ?: end;

		const char *slash =
			out->size > floor ? memrchr(out->bytes + floor, '/', out->size - floor) : NULL;

		if (text_is_word(path, next - path, "..")) {
			out->size = slash ? (size_t)(slash - out->bytes) : floor;
		} else if (next > path && !text_is_word(path, next - path, ".")) {
			buffer_char(out, '/');
			buffer_append(out, path, next - path);
		}
	}
}

void url_resolve(const char *base, const char *reference, struct buffer *out)
{
	size_t floor = out->size;

	if (has_scheme(reference) || (*reference != '/' && *base != '/')) {
		buffer_string(out, reference);
		url_to_path(out);
		return;
	}
	if (*reference != '/')
		append_parts(base, path_last_part(base) - base, floor, out);
	append_parts(reference, strlen(reference), floor, out);
}

int base64_digit(char character)
{
	if (character >= 'A' && character <= 'Z')
		return character - 'A';
	if (character >= 'a' && character <= 'z')
		return character - 'a' + 26;
	if (character >= '0' && character <= '9')
		return character - '0' + 52;
	return character == '+' ? 62 : character == '/' ? 63 : -1;
}

bool url_append_data(const char *url, struct buffer *out)
{
	const char *comma = strchr(url, ',');
	size_t start = out->size, mark = strlen(";base64");
	uint32_t bits = 0, count = 0;

	if (!comma)
		return false;
	if ((size_t)(comma - url) < mark || !text_starts_with(comma - mark, ";base64")) {
		buffer_string(out, comma + 1);
		url_decode(out, start);
		return true;
	}
	for (const char *at = comma + 1; *at && *at != '='; at++) {
		if (base64_digit(*at) < 0)
			return false;
		bits = bits << 6 | base64_digit(*at);
		count += 6;
		if (count >= 8)
			buffer_char(out, (char)(bits >> (count -= 8)));
	}
	return true;
}
