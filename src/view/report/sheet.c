#include "view/report/sheet.h"

#include <math.h>

#include "query/columns/figure.h"
#include "view/amount.h"

const struct column event_column = { "event", "Event", COLUMN_TEXT };

static void format_bytes(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	amount_print(out, UNIT_BYTES, (double)cell->number);
}

/* It goes with the first share. */
static const struct column bytes_column = { "bytes",	       "Bytes",
					    COLUMN_NUMBER,     .width = sizeof("1.23 MB") - 1,
					    .is_figure = true, .format = format_bytes };

void report_style_update_sort(struct report_style *style)
{
	style->sort.count = 0;
	for (size_t i = 0; i < style->listed.count; i++)
		if (!style->listed.items[i]->is_figure)
			style->sort.items[style->sort.count++] = style->listed.items[i];
}

struct error *report_style_columns(const struct report_style *style, struct column_list *columns)
{
	const struct column *usual[] = { style->children && !style->only_listed ? CHILDREN_COLUMN : NULL,
					 style->only_listed ? NULL
					 : style->latency   ? LATENCY_COLUMN
							    : OVERHEAD_COLUMN,
					 style->latency && !style->only_listed ? PLAIN_OVERHEAD_COLUMN : NULL,
					 style->sample_counts ? SAMPLES_COLUMN : NULL,
					 !style->periods  ? NULL
					 : style->latency ? PLAIN_PERIOD_COLUMN
							  : PERIOD_COLUMN };

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (usual[i] && !(style->only_listed && column_list_has(&style->listed, usual[i])))
			TRY(column_list_add(columns, usual[i]));
	/* The keys of a nested table are indented, so they come last. */
	for (size_t i = 0; i < style->listed.count; i++)
		if (!style->hierarchy || style->listed.items[i]->is_figure)
			TRY(column_list_add(columns, style->listed.items[i]));
	for (size_t i = 0; i < style->listed.count; i++)
		TRY(column_list_add(columns, style->listed.items[i]));
	return NULL;
}

static struct cell cell_at(const struct sheet *sheet, size_t row, const struct sheet_column *column)
{
	const struct report_sheet *report = sheet->context;
	const struct line *line = &report->arrangement.lines.items[row];
	const struct section *section = report->sections.items[column->index];

	if (column->column == &event_column)
		return (struct cell){ section->event->name, .is_known = true };
	if (column->column == &bytes_column)
		return figure_cell(report->style->children ? CHILDREN_COLUMN : OVERHEAD_COLUMN,
				   &line->figures[0], 0);
	if (column->column == PLAIN_OVERHEAD_COLUMN)
		return figure_cell(column->column, &line->figures[column->index],
				   report->style->relative ? section->plain_admitted : section->plain_all);
	if (column->column->is_figure)
		return figure_cell(column->column, &line->figures[column->index],
				   report_whole(report->style, section).period);
	return *table_cell(report->table, line->row, column->column);
}

static unsigned level_at(const struct sheet *sheet, size_t row)
{
	return ((const struct report_sheet *)sheet->context)->arrangement.lines.items[row].level;
}

static struct error *add_columns(struct report_sheet *report, const struct column_list *columns,
				 const struct arrangement_options *options)
{
	for (size_t i = 0; i < columns->count; i++) {
		uint32_t key = column_list_find(&options->keys, columns->items[i]);
		struct sheet_column column = { columns->items[i],
					       .level = key == NO_ID ? 0 : options->levels[key],
					       .width = report->style->widths[i] };

		if (column.column == OVERHEAD_COLUMN && report->style->children &&
		    !report->style->only_listed)
			column.title = "Self";
		for (; column.index < (column.column->is_figure ? report->sections.count : 1);
		     column.index++) {
			column.continues = column.index;
			TRY_ALLOC(vector_push(&report->sheet.columns, column));
		}
		if (!i && report->shows_bytes && report->sections.count == 1 &&
		    report->sections.items[0]->event->unit == UNIT_BYTES)
			TRY_ALLOC(
				vector_push(&report->sheet.columns, (struct sheet_column){ &bytes_column }));
	}
	return NULL;
}

struct error *report_sheet_fill(struct report_sheet *report, const struct column_list *columns,
				double percent_limit)
{
	const struct report_style *style = report->style;
	struct arrangement_options options = {
		style->sort, .order = style->order, .by_total = report->by_total,
		.leading = style->leading < report->sections.count ? style->leading : 0
	};
	double whole = (double)report_whole(style, report->sections.items[options.leading]).period;
	double min = ceil(percent_limit * whole / 100);

	options.min_period = min < 0x1p64 ? (uint64_t)min : UINT64_MAX;
	for (size_t i = 1; style->hierarchy && i < style->sort.count; i++)
		options.levels[i] =
			options.levels[i - 1] + !column_list_has(&style->joined, style->sort.items[i]);
	arrangement_free(&report->arrangement);
	sheet_free(&report->sheet);
	TRY(arrangement_build(&report->arrangement, report->table, report->sections.items,
			      report->sections.count, &options));
	report->sheet = (struct sheet){ .row_count = report->arrangement.lines.count,
					report,
					cell_at,
					style->hierarchy ? level_at : NULL,
					style->sort.count ? options.levels[style->sort.count - 1] : 0 };
	return add_columns(report, columns, &options);
}

struct error *report_sheet_fill_one(struct report_sheet *report, const struct section *section,
				    const struct column_list *columns, double percent_limit)
{
	report->sections.count = 0;
	TRY_ALLOC(vector_push(&report->sections, section));
	return report_sheet_fill(report, columns, percent_limit);
}

void report_sheet_free(struct report_sheet *report)
{
	vector_free(&report->sections);
	arrangement_free(&report->arrangement);
	sheet_free(&report->sheet);
}
