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

/* Neighbours on one line become one range. */
struct range_writer {
	struct buffer *ranges;
	struct python_line_range open;
};

static void close_range(struct range_writer *writer)
{
	if (writer->open.end)
		buffer_append(writer->ranges, &writer->open, sizeof(writer->open));
}

static void add_range(struct range_writer *writer, uint32_t size, uint32_t line)
{
	if (!size)
		return;
	line = line <= INT32_MAX ? line : 0;
	if (line != writer->open.line)
		close_range(writer);
	writer->open =
		(struct python_line_range){ min_u64((uint64_t)writer->open.end + size, UINT32_MAX), line };
}

/* 3.9: a pair has the size of the code on the current line, and the step to the next line. */
static void decode_lnotab(struct cursor *table, uint32_t line, struct range_writer *writer)
{
	while (table->left >= 2) {
		add_range(writer, cursor_u8(table), line);
		line += (int8_t)cursor_u8(table);
	}
	add_range(writer, UINT32_MAX, line);
}

/* 3.10: a pair has the size of some code, and the step to its line. */
static void decode_pairs(struct cursor *table, uint32_t line, struct range_writer *writer)
{
	while (table->left >= 2) {
		uint8_t size = cursor_u8(table);
		int8_t delta = (int8_t)cursor_u8(table);

		line += delta == NO_LINE_DELTA ? 0 : delta;
		add_range(writer, size, delta == NO_LINE_DELTA ? 0 : line);
	}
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

static void decode_locations(struct cursor *table, uint32_t line, struct range_writer *writer)
{
	while (table->left) {
		uint8_t first = cursor_u8(table), form = first >> 3 & 15;

		if (!(first & STARTS_ENTRY))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_delta(table);
		else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
			line += form - FORM_SAME_LINE;
		add_range(writer, 2 * ((first & 7) + 1), form == FORM_NO_LINE ? 0 : line);
	}
}

void python_decode_lines(struct cursor table, uint32_t minor, uint32_t first_line, struct buffer *ranges)
{
	struct range_writer writer = { ranges };

	if (minor == 9)
		decode_lnotab(&table, first_line, &writer);
	else if (minor == 10)
		decode_pairs(&table, first_line, &writer);
	else
		decode_locations(&table, first_line, &writer);
	close_range(&writer);
}

uint32_t python_line_at(const struct python_line_range *ranges, size_t count, uint32_t offset)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count ? ranges[low].line : 0;
}
