#include "runtime/python/lines.h"

enum {
	NO_LINE_DELTA = -128, /* 3.10 */
	/* Since 3.11: the forms of an entry, and the bit that only its first byte has. */
	FORM_SAME_LINE = 10, /* it and the next two add 0, 1 and 2; those below it add nothing */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
	STARTS_ENTRY = 0x80
};

/* 3.9: a pair has the size of the code on a line, and the step to the next. The last line has none. */
static bool find_in_lnotab(struct cursor *table, uint32_t offset, uint32_t *line)
{
	for (uint64_t end = 0; table->left >= 2; *line += (int8_t)cursor_u8(table))
		if ((end += cursor_u8(table)) > offset)
			return true;
	return false;
}

/* 3.10: a pair has the size of some code, and the step to its line. */
static bool find_in_pairs(struct cursor *table, uint32_t offset, uint32_t *line)
{
	for (uint64_t end = 0; table->left >= 2;) {
		end += cursor_u8(table);

		int8_t delta = (int8_t)cursor_u8(table);

		*line += delta == NO_LINE_DELTA ? 0 : delta;
		if (end > offset) {
			*line = delta == NO_LINE_DELTA ? 0 : *line;
			return true;
		}
	}
	*line = 0;
	return false;
}

/* Six bits a byte, the lowest first; the lowest of all is the sign. */
static uint32_t read_delta(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static bool find_in_locations(struct cursor table, uint32_t offset, uint32_t *line)
{
	uint32_t current = *line;

	*line = 0;
	for (uint64_t end = 0; table.left;) {
		uint8_t first = cursor_u8(&table), form = first >> 3 & 15;

		if (!(first & STARTS_ENTRY))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			current += read_delta(&table);
		else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
			current += form - FORM_SAME_LINE;
		end += 2ULL * ((first & 7) + 1);
		if (end > offset && !table.overrun) {
			*line = form == FORM_NO_LINE ? 0 : current;
			return true;
		}
	}
	return false;
}

bool python_find_line(struct cursor table, uint32_t minor, uint32_t offset, uint32_t *line)
{
	bool is_found = minor == 9    ? find_in_lnotab(&table, offset, line)
			: minor == 10 ? find_in_pairs(&table, offset, line)
				      : find_in_locations(table, offset, line);

	*line = *line <= INT32_MAX ? *line : 0;
	return is_found;
}
