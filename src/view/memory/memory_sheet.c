#include "view/memory/memory_sheet.h"

#include <math.h>

#include "base/text.h"
#include "view/memory/memory.h"
#include "view/table/csv.h"

/* A share is a ratio of integers. A power of two scales a weight up to all the digits that it has. */
static uint64_t scaled(const struct memory_table *table, double weight)
{
	return (uint64_t)ldexp(weight, 60 - ilogb(table->weight));
}

static void format_share(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	buffer_printf(out, "%.2f%%", percentage(cell->number, cell->detail));
}

static void format_cycles(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	if (cell->is_known)
		buffer_unsigned(out, cell->number);
}

static const struct column figures[MEMORY_FIGURE_COUNT] = {
	{ "percent", "Share", COLUMN_SHARE, .is_figure = true, .format = format_share },
	{ "samples", "Samples", COLUMN_NUMBER, .is_figure = true },
	{ "reads", "Reads", COLUMN_NUMBER, .is_figure = true },
	{ "writes", "Writes", COLUMN_NUMBER, .is_figure = true },
	{ "mean_latency", "Cycles", COLUMN_NUMBER, .is_figure = true, .format = format_cycles },
};

static struct cell figure_cell(const struct memory_table *table, const struct memory_row *row,
			       enum memory_figure figure)
{
	const struct latency *latency = &row->figures.latency;
	const uint64_t numbers[MEMORY_FIGURE_COUNT] = {
		scaled(table, row->weight), row->figures.samples, row->figures.reads, row->figures.writes,
		llrint((double)latency->total / (double)max_u64(latency->samples, 1))
	};

	return (struct cell){ .number = numbers[figure],
			      .detail = scaled(table, table->weight),
			      .is_known = figure != MEMORY_CYCLES || latency->samples };
}

struct cell memory_sheet_cell(const struct sheet *sheet, size_t index, const struct sheet_column *column)
{
	const struct memory_table *table = sheet->context;
	const struct memory_row *row = &table->rows.items[index];

	return column->column->is_figure ? figure_cell(table, row, column->index)
					 : *memory_table_cell(table, row, table->keys.items[column->index]);
}

struct sheet memory_sheet(const struct memory_table *table)
{
	return (struct sheet){ .row_count = table->rows.count, .context = table, .cell = memory_sheet_cell };
}

struct error *memory_sheet_add_figure(struct sheet *sheet, enum memory_figure figure)
{
	TRY_ALLOC(vector_push(&sheet->columns, (struct sheet_column){ &figures[figure], .index = figure }));
	return NULL;
}

struct error *memory_sheet_add_figures(struct sheet *sheet)
{
	const struct memory_table *table = sheet->context;

	for (enum memory_figure figure = 0; figure < MEMORY_FIGURE_COUNT; figure++)
		if (figure != MEMORY_CYCLES || table->summary->has_latency)
			TRY(memory_sheet_add_figure(sheet, figure));
	return NULL;
}

struct error *memory_sheet_add_key(struct sheet *sheet, const struct column *key, const struct column *shown)
{
	const struct memory_table *table = sheet->context;

	TRY_ALLOC(vector_push(&sheet->columns,
			      (struct sheet_column){ shown, .index = column_list_find(&table->keys, key) }));
	return NULL;
}

struct error *memory_csv_append(struct buffer *out, const struct memory_table *table)
{
	CLEANUP(sheet_free) struct sheet sheet = memory_sheet(table);

	TRY(memory_sheet_add_figures(&sheet));
	for (size_t i = 0; i < table->sort.count; i++)
		TRY(memory_sheet_add_key(&sheet, table->sort.items[i], table->sort.items[i]));
	csv_table_titles(&sheet, out);
	for (size_t row = 0; row < sheet.row_count; row++)
		csv_table_row(&sheet, row, &(struct cell_style){ 0 }, out);
	return NULL;
}
