#include "view/table/csv.h"

#include <math.h>

#include "analysis/diff/elapsed.h"
#include "view/diff/diff.h"

enum {
	BEFORE_SAMPLES,
	AFTER_SAMPLES,
	BEFORE,
	AFTER,
	CHANGE,
	PERCENT,
	NOISE,
	VERDICT,
	MOSTLY
};

static const struct column figures[] = {
	{ "before_samples", .type = COLUMN_NUMBER, .is_figure = true },
	{ "after_samples", .type = COLUMN_NUMBER, .is_figure = true },
	{ "before", .type = COLUMN_NUMBER, .is_figure = true },
	{ "after", .type = COLUMN_NUMBER, .is_figure = true },
	{ "change", .type = COLUMN_NUMBER, .is_figure = true },
	{ "percent", .type = COLUMN_SHARE, .is_figure = true },
	{ "noise", .type = COLUMN_NUMBER, .is_figure = true },
	{ "verdict", .type = COLUMN_TEXT, .is_figure = true },
	{ "mostly", .type = COLUMN_TEXT, .is_figure = true },
};

static uint64_t whole(double amount)
{
	return llrint(fmax(fmin(amount, 0x1p62), -0x1p62));
}

static struct cell cell_of(const struct sheet *sheet, size_t number, const struct sheet_column *column)
{
	const struct comparison *comparison = sheet->context;
	const struct compared *row = &comparison->functions.items[number];

	if (!column->column->is_figure)
		return comparison_cell(comparison, row, column->column);

	const struct weight *weights = comparison->options.children ? row->total : row->self;
	const uint64_t numbers[ARRAY_SIZE(figures)] = {
		[BEFORE_SAMPLES] = weights[0].samples, [AFTER_SAMPLES] = weights[1].samples,
		[BEFORE] = whole(row->before),	       [AFTER] = whole(row->after),
		[CHANGE] = whole(row->change),	       [PERCENT] = whole(row->change),
		[NOISE] = whole(row->noise),
	};
	size_t figure = column->column - figures;

	return (struct cell){ figure == MOSTLY ? thread_state_name(elapsed_main_state(comparison, row))
					       : verdict_name(row->verdict),
			      .number = numbers[figure], numbers[BEFORE],
			      figure != PERCENT || numbers[BEFORE] };
}

struct error *diff_csv_write(const struct diff_view *view, struct stream *stream)
{
	const struct comparison *comparison = view->comparison;
	CLEANUP(sheet_free)
	struct sheet sheet = { .row_count = comparison->functions.count, comparison, cell_of };

	TRY(diff_add_keys(&sheet, comparison, true));
	for (size_t i = 0; i < (comparison->options.wall_runs ? ARRAY_SIZE(figures) : MOSTLY); i++)
		TRY_ALLOC(vector_push(&sheet.columns, (struct sheet_column){ &figures[i] }));
	csv_table_titles(&sheet, &stream->buffer);
	for (size_t row = 0; row < sheet.row_count; row++) {
		csv_table_row(&sheet, row, &(struct cell_style){ 0 }, &stream->buffer);
		TRY(stream_spill(stream));
	}
	return NULL;
}
