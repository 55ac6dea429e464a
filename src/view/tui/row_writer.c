#include "view/tui/row_writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

/* One character as it is shown. */
struct glyph {
	wchar_t character; /* or 0 for a byte that is shown as \xNN */
	size_t size;
	int width;
};

static bool is_invisible(wchar_t code)
{
	return code == 0x61c || (code >= 0x200b && code <= 0x206f) || code == 0xfeff || code >= 0xe0000;
}

static struct glyph glyph_at(const struct terminal *terminal, const char *text, size_t size, bool first)
{
	const struct glyph escaped = { 0, 1, 4 };
	size_t length = text_harmless_size(text, size);

	if (length == 1)
		return (struct glyph){ (uint8_t)*text, 1, 1 };
	if (!length || !terminal_has_unicode(terminal))
		return escaped;

	wchar_t code = (uint8_t)*text & (0xff >> (length + 1));

	for (size_t i = 1; i < length; i++)
		code = code << 6 | (text[i] & 0x3f);

	int width = wcwidth(code);

	/* An accent needs a letter of the same text to sit on. */
	if (width < 0 || (!width && (first || is_invisible(code))))
		return escaped;
	return (struct glyph){ code, length, width };
}

int row_writer_measure(const struct terminal *terminal, const char *text, size_t size, int limit)
{
	int width = 0;

	for (size_t at = 0; at < size && width < limit;) {
		struct glyph glyph = glyph_at(terminal, text + at, size - at, !at);

		width += glyph.width;
		at += glyph.size;
	}
	return width < limit ? width : limit;
}

static void put(struct row_writer *writer, enum ink ink, wchar_t character, int width)
{
	if (writer->skip > 0) {
		writer->skip -= width;
		/* Half of a wide character is left blank. */
		writer->column += writer->skip < 0;
		return;
	}
	if (writer->column + (width ? width : 1) <= writer->end)
		terminal_put(writer->terminal, writer->row, writer->column,
			     writer->selected ? INK_SELECTED : ink, character);
	writer->column += width;
}

struct row_writer row_writer_start(struct terminal *terminal, int row, bool selected)
{
	struct row_writer writer = { terminal, row, 0, terminal_columns(terminal), 0, selected };

	while (selected && writer.column < writer.end)
		put(&writer, INK_PLAIN, ' ', 1);
	writer.column = 0;
	return writer;
}

struct row_writer row_writer_field(struct row_writer *writer, int width)
{
	struct row_writer field = *writer;

	writer->column += width;
	field.end = writer->column < writer->end ? writer->column : writer->end;
	return field;
}

void row_writer_sized(struct row_writer *writer, enum ink ink, const char *text, size_t size)
{
	if (writer->column >= writer->end)
		return;

	int available = writer->end - writer->column + (writer->skip > 0 ? writer->skip : 0);
	bool cut = row_writer_measure(writer->terminal, text, size, available + 1) > available;

	writer->end -= cut;
	for (size_t at = 0; at < size && writer->column <= writer->end;) {
		struct glyph glyph = glyph_at(writer->terminal, text + at, size - at, !at);
		char escape[5] = "";

		if (glyph.character)
			put(writer, ink, glyph.character, glyph.width);
		else
			snprintf(escape, sizeof(escape), "\\x%02x", (uint8_t)text[at]);
		for (const char *next = escape; *next; next++)
			put(writer, ink, (uint8_t)*next, 1);
		at += glyph.size;
	}
	if (!cut)
		return;
	writer->column = writer->end++;
	writer->skip = 0;
	put(writer, INK_FAINT, terminal_has_unicode(writer->terminal) ? 0x2026 : '~', 1);
}

void row_writer_printf(struct row_writer *writer, enum ink ink, const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	row_writer_text(writer, ink, text);
}

void row_writer_marked(struct row_writer *writer, enum ink ink, const char *text, size_t size,
		       const char *sought)
{
	const char *found = *sought ? text_seek(text, size, sought) : NULL;
	size_t before = found ? (size_t)(found - text) : size, length = found ? strlen(sought) : 0;

	row_writer_sized(writer, ink, text, before);
	row_writer_sized(writer, INK_MATCH, text + before, length);
	row_writer_sized(writer, ink, text + before + length, size - before - length);
}

void row_writer_bar(struct row_writer *writer, enum ink ink, double share)
{
	enum {
		FULL_BLOCK = 0x2588 /* the seven after it are ever narrower */
	};
	int eighths = (int)((share < 1 ? share : 1) * 8 * (writer->end - writer->column) + 0.5);

	for (; eighths > 0; eighths -= 8)
		if (terminal_has_unicode(writer->terminal))
			put(writer, ink, FULL_BLOCK + (eighths < 8 ? 8 - eighths : 0), 1);
		else if (eighths >= 4)
			put(writer, ink, '#', 1);
}

const char *text_seek(const char *text, size_t size, const char *sought)
{
	size_t length = strlen(sought);

	if (strpbrk(sought, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return memmem(text, size, sought, length);
	for (size_t at = 0; at + length <= size; at++)
		if (!strncasecmp(text + at, sought, length))
			return text + at;
	return NULL;
}
