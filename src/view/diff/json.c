#include "view/table/json.h"

#include <math.h>

#include "analysis/diff/elapsed.h"
#include "view/diff/diff.h"

static void put_verdict(struct json *json, const struct compared *function)
{
	json_real(json, "before", function->before, 0);
	json_real(json, "after", function->after, 0);
	json_real(json, "change", function->change, 0);
	if (function->before > 0)
		json_real(json, "percent", 100 * function->change / function->before, 2);
	if (function->verdict != VERDICT_UNKNOWN)
		json_real(json, "noise", fmin(function->noise, 1e30), 0);
	json_text(json, "verdict", verdict_name(function->verdict));
}

static void put_pair(struct json *json, const char *key, double before, double after)
{
	json_object(json, key);
	json_real(json, "before", before, 0);
	json_real(json, "after", after, 0);
	json_end(json);
}

static void put_change(struct json *json, const struct comparison *comparison,
		       const struct compared *function)
{
	const struct weight *weights = comparison->options.children ? function->total : function->self;

	json_unsigned(json, "before_samples", weights[0].samples);
	json_unsigned(json, "after_samples", weights[1].samples);
	put_verdict(json, function);
	if (!comparison->options.wall_runs)
		return;
	json_text(json, "mostly", thread_state_name(elapsed_main_state(comparison, function)));
	json_object(json, "states");
	for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
		put_pair(json, thread_state_name(state), elapsed_time_in(comparison, function, state, 0),
			 elapsed_time_in(comparison, function, state, 1));
	json_end(json);
}

static void put_elapsed(struct json *json, const struct comparison *comparison)
{
	put_pair(json, "idle", comparison->idle[0], comparison->idle[1]);
	if (comparison->has_fixed_length)
		return;
	json_object(json, "elapsed");
	put_verdict(json, &comparison->elapsed);
	json_end(json);
}

static struct cell cell_of(const struct sheet *sheet, size_t row, const struct sheet_column *column)
{
	const struct comparison *comparison = sheet->context;

	return comparison_cell(comparison, &comparison->functions.items[row], column->column);
}

struct error *diff_json_write(const struct diff_view *view, struct stream *stream)
{
	const struct comparison *comparison = view->comparison;
	const char *const *path = view->paths;
	struct json json = json_document(&stream->buffer, NULL);
	CLEANUP(sheet_free) struct sheet sheet = { .context = comparison, cell_of };

	TRY(diff_add_keys(&sheet, comparison, true));
	json_text(&json, "event", diff_event(view, 1)->name);
	for (int side = 0; side < 2; side++) {
		json_array(&json, side ? "after" : "before");
		for (uint32_t run = 0; run < comparison->options.runs[side]; run++)
			json_text(&json, NULL, *path++);
		json_end(&json);
	}
	buffer_printf(json_value(&json, "drift"), "%.5g", comparison->drift);
	json_object(&json, "total");
	put_change(&json, comparison, &comparison->all);
	json_end(&json);
	if (comparison->options.wall_runs)
		put_elapsed(&json, comparison);
	json_array(&json, "functions");
	vector_for_each(function, &comparison->functions) {
		json_row(&json);
		json_table_cells(&json, &sheet, function - comparison->functions.items);
		put_change(&json, comparison, function);
		json_end(&json);
		TRY(stream_spill(stream));
	}
	json_finish(&json);
	return NULL;
}
