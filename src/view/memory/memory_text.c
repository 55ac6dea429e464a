#include <inttypes.h>

#include "base/text.h"
#include "query/columns/memory.h"
#include "query/columns/task.h"
#include "view/memory/memory.h"
#include "view/memory/memory_sheet.h"
#include "view/memory/words.h"
#include "view/table/text.h"

/* A sheet whose keys are put into words here, since `mem` does not keep to perf's layout. */
struct text_sheet {
	struct sheet sheet; /* first, so that the cells find the rest */
	struct buffer *raw, *words;
};

static void format_words(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	buffer_string(out, cell->text);
}

/* Beside an address, a field has its indexes. */
static void append_data(const struct text_sheet *text, const struct memory_table *table,
			const struct access_figures *figures, const struct column *key)
{
	struct data_access access = *figures->first;

	if (access.type_id)
		access.element = figures->has_several_fields ? NULL : access.field;
	else if (column_list_has(&table->sort, ADDRESS_COLUMN))
		access.field = access.element;
	text->raw->size = 0;
	data_append(text->raw, key, &access, &(struct span){ figures->first_offset, figures->last_offset });
	text_append(text->words, buffer_text(text->raw));
}

static struct cell text_cell(const struct sheet *sheet, size_t row, const struct sheet_column *column)
{
	const struct text_sheet *text = (const struct text_sheet *)sheet;
	const struct memory_table *table = sheet->context;
	struct cell cell = memory_sheet_cell(sheet, row, column);

	if (column->column->is_figure)
		return cell;

	const struct column *key = table->keys.items[column->index];

	text->words->size = 0;
	if (column_names_data(key))
		append_data(text, table, &table->rows.items[row].figures, key);
	else if (key == PID_COLUMN || key == TID_COLUMN)
		buffer_signed(text->words, (int64_t)cell.number, 0);
	else if (!cell.text && (cell.is_function || !cell.is_known) && !column_is_data_source(key))
		buffer_string(text->words, UNKNOWN_NAME);
	else
		column_format(text->words, key, &cell, &(struct cell_style){ 0 });
	/* A variable or a type has its template arguments too. */
	return (struct cell){ buffer_text(text->words), .is_known = true,
			      .is_function = cell.is_function || strchr(buffer_text(text->words), '<') };
}

static struct error *write_table(struct buffer *out, const struct memory_table *table, struct sheet *sheet,
				 bool full_names)
{
	static const struct column words = { .type = COLUMN_TEXT, .format = format_words };
	CLEANUP(text_table_free)
	struct text_table layout = {
		sheet, { .full_names = full_names, .full_texts = full_names, .max_width = MAX_COLUMN_WIDTH }
	};

	sheet->cell = text_cell;
	TRY(memory_sheet_add_figures(sheet));
	for (size_t i = 0; i < table->sort.count; i++) {
		const struct column *key = table->sort.items[i];

		TRY(memory_sheet_add_key(sheet, key, &words));
		vector_last(&sheet->columns)->title = key == PID_COLUMN	  ? "Pid"
						      : key == TID_COLUMN ? "Tid"
									  : key->title;
	}
	TRY(text_table_lay_out(&layout));
	text_table_titles(&layout, "# ", false, out);
	for (size_t row = 0; row < sheet->row_count; row++)
		text_table_row(&layout, row, out);
	return NULL;
}

static bool has_structs(const struct memory_table *table)
{
	vector_for_each(row, &table->rows)
		if (row->figures.first->outer)
			return true;
	return table->summary->in_structs;
}

struct error *memory_text_append(struct buffer *out, const struct memory_table *table, double percent_limit,
				 bool full_names)
{
	CLEANUP(buffer_free) struct buffer raw = { 0 };
	CLEANUP(buffer_free) struct buffer words = { 0 };
	struct text_sheet text = { memory_sheet(table), &raw, &words };
	size_t shown = 0;

	accesses_heading(out, table->summary);
	if (table->samples < table->summary->count)
		buffer_printf(out, "# --where admits %" PRIu64 " of the addresses\n", table->samples);
	if (!table->rows.count)
		return NULL;
	buffer_string(out, table->summary->has_latency
				   ? "# Shares are of latency; an access without one counts as one cycle\n#\n"
				   : "#\n");
	while (shown < table->rows.count &&
	       100 * table->rows.items[shown].weight / table->weight >= percent_limit)
		shown++;
	text.sheet.row_count = shown;

	struct error *error = write_table(out, table, &text.sheet, full_names);

	sheet_free(&text.sheet);
	if (shown < table->rows.count)
		buffer_printf(out, "# Rows below %g%%: %zu more; --percent-limit 0 shows them\n",
			      percent_limit, table->rows.count - shown);
	if (has_structs(table))
		buffer_string(out, "# `sonde mem --layout` shows the busiest structs field by field, and "
				   "what to change\n");
	out->failed |= raw.failed || words.failed;
	return error;
}
