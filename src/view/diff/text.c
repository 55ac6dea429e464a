#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/diff/elapsed.h"
#include "base/text.h"
#include "query/columns/code.h"
#include "view/amount.h"
#include "view/colour.h"
#include "view/diff/diff.h"
#include "view/table/text.h"

enum {
	MAX_PLAIN_ROWS = 25,
	AMOUNT_WIDTH = 9,
	PERCENT_WIDTH = 10
};

enum {
	BEFORE,
	AFTER,
	CHANGE,
	NOISE,
	VERDICT,
	MOSTLY
};

/* The verdict is no figure, so that it stands to the left. */
static const struct column results[] = {
	{ "before", "Before", .is_figure = true, .width = AMOUNT_WIDTH },
	{ "after", "After", .is_figure = true, .width = AMOUNT_WIDTH },
	{ "change", "Change   Percent", .is_figure = true, .width = AMOUNT_WIDTH + PERCENT_WIDTH },
	{ "noise", "Noise", .is_figure = true, .width = 7 },
	{ "verdict", "Verdict", .width = 7 },
	{ "mostly", "Mostly", .width = 8 },
};

struct shown_rows {
	const struct diff_view *view;
	VECTOR(const struct compared *) rows;
	struct buffer *text; /* of the last cell */
};

static size_t result_count(const struct comparison *comparison)
{
	return comparison->options.wall_runs ? ARRAY_SIZE(results) : MOSTLY;
}

struct error *diff_add_keys(struct sheet *sheet, const struct comparison *comparison, bool with_object)
{
	const struct column_list *sort = &comparison->options.sort;

	for (size_t i = 0; i < sort->count; i++)
		TRY_ALLOC(vector_push(&sheet->columns, (struct sheet_column){ sort->items[i] }));
	if (with_object && comparison_is_by_function(&comparison->options))
		TRY_ALLOC(vector_push(&sheet->columns, (struct sheet_column){ DSO_COLUMN }));
	return NULL;
}

static const char *noun_of(const struct comparison *comparison)
{
	return comparison_is_by_function(&comparison->options) ? "function" : "row";
}

const char *diff_verdict_word(const struct comparison *comparison, enum verdict verdict)
{
	if (!comparison->options.counts_bytes || !verdict_is_flagged(verdict))
		return verdict_name(verdict);
	return verdict == VERDICT_SLOWER ? "larger" : "smaller";
}

void diff_summarize(const struct comparison *comparison, struct buffer *out)
{
	size_t slower = 0, faster = 0;

	vector_for_each(function, &comparison->functions) {
		slower += function->verdict == VERDICT_SLOWER;
		faster += function->verdict == VERDICT_FASTER;
	}
	if (slower || faster)
		buffer_printf(out, "%s: %zu, %s: %zu, of %zu %ss.",
			      comparison->options.counts_bytes ? "Larger" : "Slower", slower,
			      diff_verdict_word(comparison, VERDICT_FASTER), faster,
			      comparison->functions.count, noun_of(comparison));
	else
		buffer_printf(out, "None of %zu %ss stands out from the noise and the thresholds.",
			      comparison->functions.count, noun_of(comparison));
}

void diff_name_regression(const struct comparison *comparison, const struct compared *cause,
			  struct buffer *out)
{
	if (cause == &comparison->elapsed)
		buffer_printf(out, "the run takes %.1f%% longer", 100 * cause->change / cause->before);
	else if (cause == &comparison->all)
		buffer_printf(out, "the total is %.1f%% higher", 100 * cause->change / cause->before);
	else
		buffer_printf(out, "%s is %s", cause->name,
			      cause->before > 0 ? diff_verdict_word(comparison, VERDICT_SLOWER) : "new");
}

void diff_title(const struct diff_view *view, struct buffer *out)
{
	buffer_printf(out, "%s → %s", diff_first_path(view, 0), diff_first_path(view, 1));
}

static void print_side(struct buffer *out, const struct diff_view *view, int side)
{
	const struct comparison *comparison = view->comparison;
	uint32_t runs = comparison->options.runs[side];

	buffer_string(out, side ? "# After:  " : "# Before: ");
	text_append(out, diff_first_path(view, side));
	if (runs > 1)
		buffer_printf(out, " and %u more", runs - 1);
	buffer_printf(out, ", %" PRIu64 " samples of ", comparison->all.self[side].samples);
	text_append(out, diff_event(view, side)->name);
	buffer_string(out, ", ");
	amount_print(out, diff_event(view, side)->unit,
		     side ? comparison->all.after : comparison->all.before);
	buffer_string(out, runs > 1 ? " a run\n" : "\n");
}

static void print_pair(struct buffer *out, const struct diff_view *view, double before, double after)
{
	amount_print(out, diff_event(view, 0)->unit, before);
	buffer_string(out, " → ");
	amount_print(out, diff_event(view, 1)->unit, after);
}

static void print_elapsed(struct buffer *out, const struct diff_view *view)
{
	static const enum thread_state states[] = { THREAD_RUNNING, THREAD_RUNNABLE, THREAD_BLOCKED,
						    THREAD_UNKNOWN };
	const struct comparison *comparison = view->comparison;
	const struct compared *elapsed = &comparison->elapsed;

	buffer_string(out, "# States: ");
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		double before = elapsed_time_in(comparison, &comparison->all, states[i], 0);
		double after = elapsed_time_in(comparison, &comparison->all, states[i], 1);

		if (states[i] == THREAD_UNKNOWN && before + after <= 0)
			continue;
		buffer_printf(out, "%s%s ", i ? ", " : "", thread_state_name(states[i]));
		print_pair(out, view, before, after);
	}
	if (comparison->idle[0] + comparison->idle[1] > 0) {
		buffer_string(out, "\n# Idle:   ");
		print_pair(out, view, comparison->idle[0], comparison->idle[1]);
		buffer_string(out, " in other waits, which only --idle counts");
	}
	buffer_string(out, "\n# Elapsed: ");
	print_pair(out, view, elapsed->before, elapsed->after);
	if (comparison->has_fixed_length || elapsed->before <= 0)
		buffer_string(out, ", which says nothing, since a recording ended before its program\n");
	else
		buffer_printf(out, ", %+.1f%% ±%.1f%%, %s\n", 100 * elapsed->change / elapsed->before,
			      100 * elapsed->noise / elapsed->before, verdict_name(elapsed->verdict));
}

static void print_heading(struct buffer *out, const struct diff_view *view)
{
	const struct comparison *comparison = view->comparison;
	const struct compared *all = &comparison->all;

	print_side(out, view, 0);
	print_side(out, view, 1);
	buffer_string(out, "# Total:  ");
	if (all->before > 0)
		buffer_printf(out, "%+.1f%%", 100 * all->change / all->before);
	if (all->before <= 0)
		buffer_printf(out, "%s, %s\n", all->after > 0 ? "new" : "none",
			      diff_verdict_word(comparison, all->verdict));
	else if (all->verdict == VERDICT_UNKNOWN)
		buffer_string(out,
			      ", which one run of each cannot tell from the machine's speed; see --runs\n");
	else
		buffer_printf(out, " ±%.1f%%, %s\n", 100 * all->noise / all->before,
			      diff_verdict_word(comparison, all->verdict));
	if (comparison->options.wall_runs)
		print_elapsed(out, view);
	if (comparison->has_drift)
		buffer_printf(out,
			      "# Drift:  %+.1f%% in the typical %s, which is taken out of each change%s\n",
			      100 * (comparison->drift - 1), noun_of(comparison),
			      comparison->options.wall_runs ? " in running time" : "");
	else if (comparison_has_drift(&comparison->options) && !comparison->options.wall_runs)
		buffer_printf(out, "# Drift:  unknown, since too few %ss can show it\n", noun_of(comparison));
	buffer_string(out, "# ");
	diff_summarize(comparison, out);
	buffer_string(out, "\n#\n");
}

static void print_result(struct buffer *out, const struct event *event, const struct compared *row,
			 unsigned result)
{
	if (result == BEFORE || result == AFTER) {
		amount_print(out, event->unit, result == BEFORE ? row->before : row->after);
	} else if (result == CHANGE) {
		CLEANUP(buffer_free) struct buffer amount = { 0 };
		char percent[32] = "new";

		if (row->before > 0)
			snprintf(percent, sizeof(percent), row->after > 0 ? "%+.1f%%" : "gone",
				 100 * row->change / row->before);
		buffer_char(&amount, row->change < 0 ? '-' : '+');
		amount_print(&amount, event->unit, fabs(row->change));
		text_append_padded(out, buffer_text(&amount), AMOUNT_WIDTH);
		out->failed |= amount.failed;
		text_append_padded(out, percent, PERCENT_WIDTH);
	} else if (row->before > 0) {
		buffer_printf(out, row->noise < 9.99 * row->before ? "±%.1f%%" : ">999%%",
			      100 * row->noise / row->before);
	}
}

static struct cell cell_of(const struct sheet *sheet, size_t number, const struct sheet_column *column)
{
	const struct shown_rows *shown = sheet->context;
	const struct compared *row = shown->rows.items[number];
	size_t place = column - sheet->columns.items;

	if (place >= result_count(shown->view->comparison)) {
		struct cell cell = comparison_cell(shown->view->comparison, row, column->column);

		cell.mode = cell.kind == CODE_KERNEL ? 'k' : '.';
		return cell;
	}
	if (place == MOSTLY)
		return (struct cell){ thread_state_name(elapsed_main_state(shown->view->comparison, row)),
				      .is_known = true };
	if (place == VERDICT)
		return (struct cell){ diff_verdict_word(shown->view->comparison, row->verdict),
				      .is_known = true };
	shown->text->size = 0;
	print_result(shown->text, diff_event(shown->view, 1), row, place);
	return (struct cell){ buffer_text(shown->text), .is_known = true };
}

static struct error *print_table(struct buffer *out, const struct shown_rows *shown)
{
	const struct comparison_options *options = &shown->view->comparison->options;
	CLEANUP(sheet_free) struct sheet sheet = { .row_count = shown->rows.count, shown, cell_of };
	CLEANUP(text_table_free)
	struct text_table table = { &sheet,
				    { .full_names = shown->view->full_names,
				      .full_texts = shown->view->full_names,
				      .max_width = SIZE_MAX } };

	for (size_t i = 0; i < result_count(shown->view->comparison); i++)
		TRY_ALLOC(vector_push(&sheet.columns, (struct sheet_column){ &results[i] }));
	TRY(diff_add_keys(&sheet, shown->view->comparison, false));
	if (comparison_is_by_function(options))
		vector_last(&sheet.columns)->title = "Function";
	TRY(text_table_lay_out(&table));
	text_table_titles(&table, "# ", false, out);
	out->size -= !out->failed;
	buffer_string(out, options->children ? ", with all that it calls\n" : "\n");
	for (size_t i = 0; i < sheet.row_count; i++) {
		enum verdict verdict = shown->rows.items[i]->verdict;

		if (shown->view->colour)
			buffer_string(out, verdict == VERDICT_SLOWER   ? COLOUR_RED
					   : verdict == VERDICT_FASTER ? COLOUR_GREEN
								       : COLOUR_FAINT);
		text_table_row(&table, i, out);
		/* The colour ends before the line does. */
		if (shown->view->colour && !out->failed) {
			out->size--;
			buffer_string(out, COLOUR_PLAIN "\n");
		}
	}
	TRY_ALLOC(!shown->text->failed);
	return NULL;
}

struct error *diff_text_write(const struct diff_view *view, struct stream *stream)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct shown_rows shown = { view, .text = &text };
	struct buffer *out = &stream->buffer;
	size_t plain = 0;

	TRY_ALLOC(vector_reserve(&shown.rows, view->comparison->functions.count));
	vector_for_each(row, &view->comparison->functions)
		if (verdict_is_flagged(row->verdict) || plain++ < MAX_PLAIN_ROWS)
			shown.rows.items[shown.rows.count++] = row;
	print_heading(out, view);

	struct error *error = print_table(out, &shown);

	vector_free(&shown.rows);
	if (plain > MAX_PLAIN_ROWS)
		buffer_printf(out, "# %zu more are not flagged; --format json lists them all\n",
			      plain - MAX_PLAIN_ROWS);
	return error;
}
