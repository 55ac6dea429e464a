#include "view/table/csv.h"

#include <strings.h>

#include "base/text.h"

/* Spreadsheets skip leading spaces, and some take the full-width signs for the plain ones. */
static bool would_be_converted(const char *text)
{
	text += strspn(text, " ");
	return text_starts_with_any(text, "=", "+", "-", "@", "'", "＝", "＋", "－", "＠") ||
	       (strpbrk(text, "0123456789") && !text[strspn(text, "0123456789 .,:/%$()+-eE")]) ||
	       !strcasecmp(text, "true") || !strcasecmp(text, "false");
}

/* Control characters become \xNN, as everywhere, so a row stays on one line. */
static void put_text(struct buffer *out, const char *text)
{
	buffer_string(out, would_be_converted(text) ? "\"'" : "\"");
	for (size_t length; *text; text += length) {
		length = max_u64(strcspn(text, "\""), 1);
		text_append_sized(out, text, length);
		buffer_string(out, *text == '"' ? "\"" : "");
	}
	buffer_char(out, '"');
}

void csv_table_titles(const struct sheet *sheet, struct buffer *out)
{
	vector_for_each(column, &sheet->columns)
		buffer_printf(out, "%s%s", column > sheet->columns.items ? "," : "", column->column->name);
	buffer_char(out, '\n');
}

void csv_table_row(const struct sheet *sheet, size_t row, const struct cell_style *style, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer value = { 0 };
	bool is_text;

	vector_for_each(column, &sheet->columns) {
		buffer_string(out, column > sheet->columns.items ? "," : "");
		if (column->level > sheet_level(sheet, row))
			continue;

		struct cell cell = sheet->cell(sheet, row, column);

		value.size = 0;
		column_append_plain(&value, column->column, &cell, style, &is_text);
		if (is_text)
			put_text(out, buffer_text(&value));
		else
			buffer_string(out, buffer_text(&value));
	}
	out->failed |= value.failed;
	buffer_char(out, '\n');
}
