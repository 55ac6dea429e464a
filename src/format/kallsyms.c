#include "format/kallsyms.h"

static const char byte_order_mark[] = "\xef\xbb\xbf";
static const char blanks[] = " \t\r";

/* A digit's value plus one; 0 for other characters. */
static const uint8_t hex_digits[256] = {
	['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['A'] = 11, 12, 13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

struct kallsyms_reader kallsyms_over(char *text, size_t size)
{
	size_t mark = strlen(byte_order_mark);

	if (size < mark || memcmp(text, byte_order_mark, mark) != 0)
		mark = 0;
	return (struct kallsyms_reader){ text + mark, text + size };
}

static bool is_blank(char character)
{
	return character == ' ' || character == '\t' || character == '\r';
}

static char *skip_blanks(char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

static bool parse_line(char *at, struct kallsyms_line *line)
{
	const char *number = at = skip_blanks(at);
	uint64_t address = 0;

	for (; hex_digits[(uint8_t)*at]; at++)
		address = address << 4 | (hex_digits[(uint8_t)*at] - 1);
	if (at == number || at - number > 16 || !is_blank(*at))
		return false;
	at = skip_blanks(at);
	if (!at[0] || !is_blank(at[1]))
		return false;

	char *name = skip_blanks(at + 1), *end = name + strcspn(name, blanks), *module = skip_blanks(end);

	*line = (struct kallsyms_line){ address, *at, name };
	if (*module == '[') {
		line->module = module + 1;
		module[strcspn(module, "]")] = '\0';
	}
	*end = '\0';
	return end != name;
}

bool kallsyms_next(struct kallsyms_reader *reader, struct kallsyms_line *line)
{
	while (reader->at < reader->end) {
		char *start = reader->at, *end = memchr(start, '\n', reader->end - start);

		reader->at = end ? end + 1 : reader->end;
		*(end ? end : reader->end) = '\0';
		if (parse_line(start, line))
			return true;
	}
	return false;
}
