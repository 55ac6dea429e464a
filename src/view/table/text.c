#include "view/table/text.h"

#include "base/text.h"
#include "view/colour.h"

enum {
	MAX_LAST_TITLE_WIDTH = 60,
	MAX_TEXT_WIDTH = 500,
	LEVEL_INDENT = 3
};

void percent_print(struct buffer *out, uint64_t part, uint64_t whole, int width, bool colour)
{
	double percent = percentage(part, whole);

	colour = colour && percent > WARM_PERCENT;
	if (colour)
		buffer_string(out, percent >= HOT_PERCENT ? COLOUR_RED : COLOUR_GREEN);
	/* Most rows of a long report are this small, and printf is slow. */
	if (percent < 0.004) {
		buffer_repeat(out, ' ', width - 5);
		buffer_string(out, "0.00%");
	} else {
		buffer_printf(out, "%*.2f%%", width ? width - 1 : 0, percent);
	}
	if (colour)
		buffer_string(out, COLOUR_PLAIN);
}

static const char *title_of(const struct sheet_column *column)
{
	return column->title ? column->title : column->column->title;
}

/* Cuts what was appended from `start` on to `limit` characters, and returns how many are left. */
static size_t cut(struct buffer *out, size_t start, size_t limit)
{
	size_t width = 0;

	for (size_t i = start; i < out->size; i++) {
		if ((out->bytes[i] & 0xc0) == 0x80)
			continue;
		if (width == limit)
			out->size = i;
		else
			width++;
	}
	return width;
}

/* Pads what was appended from `start` on, which is `used` characters wide. */
static void align(struct buffer *out, size_t start, size_t used, size_t width, bool to_right)
{
	size_t size = out->size - start;

	buffer_repeat(out, ' ', (ptrdiff_t)(width - used));
	if (!to_right || out->failed || width <= used)
		return;
	memmove(out->bytes + out->size - size, out->bytes + start, size);
	memset(out->bytes + start, ' ', width - used);
}

/* Returns its width. A figure is never cut, since it would be another number. */
static size_t print_cell(const struct text_table *table, size_t row, const struct sheet_column *column,
			 struct buffer *out)
{
	struct cell cell = table->sheet->cell(table->sheet, row, column);
	const char *separator = table->style.separator;
	size_t start = out->size;

	if (cell.is_function && cell.text)
		cell.text = short_names_get(&table->names, cell.text);
	column_format(out, column->column, &cell, &table->style.cells);
	if (out->size - start > MAX_TEXT_WIDTH && !cell.is_function && !table->style.full_texts && !separator)
		short_text_cut(out, start, MAX_TEXT_WIDTH);
	/* As in perf, so that the separator stands only between fields. */
	for (size_t i = start; separator && !column->column->is_figure && i < out->size; i++)
		if (out->bytes[i] == *separator)
			out->bytes[i] = '.';
	return cut(out, start,
		   column->width && !column->column->is_figure && !separator ? column->width : SIZE_MAX);
}

static bool is_last_shown(const struct sheet *sheet, const struct sheet_column *column, unsigned level)
{
	while (++column < sheet->columns.items + sheet->columns.count)
		if (sheet_shows(column, level))
			return false;
	return true;
}

/* Fields with a separator are for a script. */
static struct error *shorten_names(struct text_table *table)
{
	const struct sheet *sheet = table->sheet;

	short_names_free(&table->names);
	table->names = short_names_start(table->style.full_names || table->style.separator);
	if (!table->names.width)
		return NULL;
	TRY(table->dictionary ? short_names_add_frames(&table->names, table->dictionary) : NULL);
	vector_for_each(column, &sheet->columns)
		for (size_t row = 0;
		     !table->dictionary && !column->column->is_figure && row < sheet->row_count; row++) {
			struct cell cell = sheet_shows(column, sheet_level(sheet, row))
						   ? sheet->cell(sheet, row, column)
						   : (struct cell){ 0 };

			TRY(cell.is_function && cell.text ? short_names_add(&table->names, cell.text, NULL)
							  : NULL);
		}
	return short_names_finish(&table->names);
}

struct error *text_table_lay_out(struct text_table *table)
{
	const struct sheet *sheet = table->sheet;
	CLEANUP(buffer_free) struct buffer cell = { 0 };

	table->widths.count = 0;
	TRY(shorten_names(table));
	vector_for_each(column, &sheet->columns) {
		size_t width = column->width ? column->width : column->column->width;
		/* Nothing follows the last column, so one long name need not stretch its title. */
		size_t limit = is_last_shown(sheet, column, column->level) ? MAX_LAST_TITLE_WIDTH : table->style.max_width ?: SIZE_MAX;

		if (!column->width && !(width && column->column->is_figure)) {
			width = max_u64(width, strlen(title_of(column)));
			for (size_t row = 0; row < sheet->row_count && width < limit; row++, cell.size = 0)
				if (sheet_shows(column, sheet_level(sheet, row)))
					width = max_u64(width, print_cell(table, row, column, &cell));
			width = min_u64(width, limit);
		}
		TRY_ALLOC(!cell.failed && vector_push(&table->widths, table->style.separator ? 0 : width));
	}
	return NULL;
}

/* The figures of several events stand together, under one title. */
static bool continues(const struct text_table *table, const struct sheet_column *column)
{
	return column->continues && !table->style.separator;
}

/* In a nested table the keys share one title, as in "Command / Symbol". Returns the last column that it
 * covers. */
static size_t print_title(const struct text_table *table, size_t index, size_t *width, struct buffer *out)
{
	const struct sheet *sheet = table->sheet;
	const struct sheet_column *columns = sheet->columns.items;
	bool joins = sheet->level && !columns[index].column->is_figure;
	size_t start = out->size;

	*width = table->widths.items[index] + (index ? 0 : LEVEL_INDENT * sheet->deepest_level);
	for (;; index++) {
		const char *title = title_of(&columns[index]);

		text_append(out, title + (joins || table->style.separator ? strspn(title, " ") : 0));
		if (!joins || index + 1 == sheet->columns.count)
			break;
		buffer_string(out, columns[index + 1].level == columns[index].level ? "+" : " / ");
	}
	if (joins)
		*width = table->style.separator ? 0 : out->size - start;
	for (; index + 1 < sheet->columns.count && continues(table, &columns[index + 1]); index++)
		*width += table->widths.items[index + 1];
	*width = table->style.separator ? 0 : *width;
	return index;
}

static void end_line(const struct text_table *table, struct buffer *out)
{
	while (table->style.max_width && out->size && out->bytes[out->size - 1] == ' ')
		out->size--;
	buffer_char(out, '\n');
}

void text_table_titles(const struct text_table *table, const char *margin, bool dots, struct buffer *out)
{
	const char *gap = table->style.separator ? table->style.separator : "  ";

	for (size_t i = 0, width; i < table->sheet->columns.count; i++) {
		buffer_string(out, i ? gap : margin);

		size_t start = out->size;

		i = print_title(table, i, &width, out);
		if (dots) {
			out->size = start;
			buffer_repeat(out, '.', (ptrdiff_t)width);
		} else if (width) {
			align(out, start, cut(out, start, width), width,
			      table->sheet->columns.items[i].column->is_figure);
		}
	}
	end_line(table, out);
}

void text_table_row(const struct text_table *table, size_t row, struct buffer *out)
{
	const struct sheet *sheet = table->sheet;
	const char *separator = table->style.separator;
	unsigned level = sheet_level(sheet, row);
	size_t indent = separator ? 0 : LEVEL_INDENT * sheet->deepest_level;

	buffer_repeat(out, ' ', (ptrdiff_t)LEVEL_INDENT * level);
	vector_for_each(column, &sheet->columns) {
		size_t width = table->widths.items[column - sheet->columns.items];
		bool is_figure = column->column->is_figure;

		if (!sheet_shows(column, level))
			continue;
		if (!continues(table, column))
			buffer_string(out, !separator			   ? "  "
					   : column > sheet->columns.items ? separator
									   : "");
		if (!is_figure) {
			buffer_repeat(out, ' ', (ptrdiff_t)indent);
			indent = 0;
		}
		if (column->column->type == COLUMN_SHARE) {
			struct cell cell = sheet->cell(sheet, row, column);

			percent_print(out, cell.number, cell.detail, (int)width, table->style.colour);
			continue;
		}

		size_t start = out->size, used = print_cell(table, row, column, out);

		if (is_figure || !is_last_shown(sheet, column, level))
			align(out, start, used, width, is_figure);
	}
	end_line(table, out);
}

void text_table_free(struct text_table *table)
{
	vector_free(&table->widths);
	short_names_free(&table->names);
}
