/*
 * The page of `diff` is the page of one profile, whose stacks are those of both builds, with one more part.
 *
 * Functions go by their stable names, so the two call trees lie over each other. There is one slot, and in
 * place of threads there is a track for each enum side_part, which is its tid. The part "diff" is JSON:
 *
 *	result      what `diff --format json` prints
 *	rows        by function: its place in the result's functions, or -1
 *	drifts      by row: the drift that is taken out of its change
 *	words       by verdict: what people are shown
 *	regression  in words, if the change is one
 */
#include "view/html/comparison.h"

#include "analysis/diff/regression.h"
#include "query/columns/task.h"
#include "view/html/parts.h"
#include "view/html/template.h"
#include "view/json.h"

enum side_part {
	SIDE_BEFORE,
	SIDE_AFTER_DRIFTING,
	SIDE_AFTER_WAITING, /* of wall-time, which the machine's speed leaves alone */
	SIDE_PART_COUNT
};

struct writer {
	const struct diff_view *view;
	struct page_functions functions;
	u32_vector rows; /* by function, or NO_ID */
	struct time_series times;
	struct buffer numbers, facts, diff;
};

static void writer_free(struct writer *writer)
{
	page_functions_free(&writer->functions);
	vector_free(&writer->rows);
	time_series_free(&writer->times);
	buffer_free(&writer->numbers);
	buffer_free(&writer->facts);
	buffer_free(&writer->diff);
}

/* Sets `keys` to the comparison's key of each function. */
static struct error *find_keys(const struct writer *writer, u32_vector *keys)
{
	const struct admitted *admitted = writer->view->admitted;

	TRY_ALLOC(vector_resize(keys, writer->functions.all.count));
	for (uint32_t frame = 0; frame < admitted->has_frame.count; frame++) {
		struct step_range range = grouping_calls(&admitted->grouping, frame);

		for (const uint32_t *step = range.first; admitted->has_frame.items[frame] && step < range.end;
		     step++)
			keys->items[writer->functions.numbers.items[*step]] =
				writer->view->comparison->step_keys.items[*step];
	}
	return NULL;
}

/* Functions of one stable name become one. Inlined copies have a row only where callers count too. */
static struct error *match_functions(struct writer *writer)
{
	const struct comparison *comparison = writer->view->comparison;
	struct page_function *functions = writer->functions.all.items;
	CLEANUP(vector_cleanup) u32_vector keys = { 0 };
	CLEANUP(vector_cleanup) u32_vector rows_plus_one = { 0 };
	CLEANUP(interner_free) struct interner matched = { 0 };

	TRY(find_keys(writer, &keys));
	TRY_ALLOC(vector_resize(&rows_plus_one, keys_count(&comparison->code_keys)));
	vector_for_each(row, &comparison->functions)
		rows_plus_one.items[row->code_key] = row - comparison->functions.items + 1;
	vector_for_each(key, &keys) {
		struct page_function function = functions[key - keys.items];
		const uint32_t identity[] = { *key, function.is_inlined };
		uint32_t number = interner_add(&matched, identity, sizeof(identity));
		uint32_t row = function.is_inlined && !comparison->options.children
				       ? NO_ID
				       : rows_plus_one.items[*key] - 1;

		function.symbol = keys_function(&comparison->code_keys, *key)->text;
		TRY_ALLOC(number != NO_ID);
		*key = number; /* for the steps below */
		if (number < writer->rows.count)
			continue;
		TRY_ALLOC(vector_push(&writer->rows, row));
		if (row != NO_ID)
			function.object = comparison->functions.items[row].object;
		function.number = number;
		functions[number] = function;
	}
	writer->functions.all.count = writer->rows.count;
	vector_for_each(number, &writer->functions.numbers)
		*number = keys.items[*number];
	return NULL;
}

/* SIDE_PART_COUNT for an entry that is not compared. */
static enum side_part side_part_of(const struct diff_view *view, size_t number)
{
	const struct comparison_options *options = &view->comparison->options;
	const struct profile_entry *entry = &view->profile->entries.items[number];
	bool side = comparison_side(options, entry_recording(view->profile, entry));

	if (!admitted_has(view->admitted, number) || entry->context->event != options->events[side])
		return SIDE_PART_COUNT;
	if (!side)
		return SIDE_BEFORE;
	return options->wall_runs && time_part_of(view->profile, entry) != PART_RUNNING ? SIDE_AFTER_WAITING
											: SIDE_AFTER_DRIFTING;
}

static struct error *add_track(struct writer *writer, const u32_vector *ends, enum side_part part)
{
	const struct diff_view *view = writer->view;
	struct time_series *times = &writer->times;
	CLEANUP(vector_cleanup) VECTOR(struct weight) by_node = { 0 };

	for (size_t i = 0; i < ends->count; i++) {
		if (side_part_of(view, i) != part)
			continue;
		TRY_ALLOC(ends->items[i] < by_node.count || vector_resize(&by_node, ends->items[i] + 1));
		weight_add(&by_node.items[ends->items[i]], view->profile->entries.items[i].weight);
	}
	vector_for_each(weight, &by_node) {
		struct series series = { diff_event(view, 1)->index,	   .tid = part,
					 .stack = weight - by_node.items,  .weight = *weight,
					 .first_cell = times->cells.count, .cell_count = 1 };

		TRY_ALLOC(!weight->samples ||
			  (vector_push(&times->series, series) &&
			   vector_push(&times->cells,
				       (struct time_cell){ 0, weight->samples, weight->period })));
	}
	return NULL;
}

static struct error *write_numbers(struct writer *writer)
{
	const struct diff_view *view = writer->view;
	CLEANUP(vector_cleanup) u32_vector roots = { 0 };
	CLEANUP(vector_cleanup) u32_vector ends = { 0 };

	for (size_t i = 0; i < view->profile->entries.count; i++)
		TRY_ALLOC(vector_push(&roots, side_part_of(view, i) == SIDE_PART_COUNT ? NO_ID : 0));
	TRY(html_nodes(view->admitted, &writer->functions, roots.items, &ends, &writer->numbers));
	for (enum side_part part = 0; part < SIDE_PART_COUNT; part++)
		TRY(add_track(writer, &ends, part));
	html_built_series(&writer->times, &writer->numbers);
	return NULL;
}

static struct error *write_facts(struct writer *writer)
{
	const struct diff_view *view = writer->view;
	CLEANUP(buffer_free) struct buffer title = { 0 };

	diff_title(view, &title);

	struct export_input input = { view->recordings, view->profile, .admitted = view->admitted,
				      .title = buffer_text(&title), .frames = view->frames };

	TRY_ALLOC(!title.failed);
	return html_facts(&input, &writer->functions, &writer->times, &writer->facts);
}

static struct error *write_diff(struct writer *writer)
{
	const struct comparison *comparison = writer->view->comparison;
	const struct compared *regression = regression_find(comparison);
	CLEANUP(stream_free) struct stream result = { -1 };
	struct json json = { &writer->diff, JSON_COMPACT };

	TRY(diff_json_write(writer->view, &result));
	TRY(stream_flush(&result));
	json_object(&json, NULL);
	buffer_append(json_value(&json, "result"), result.ready.bytes, result.ready.size);
	json_array(&json, "rows");
	vector_for_each(row, &writer->rows)
		json_signed(&json, NULL, (int32_t)*row);
	json_end(&json);
	json_array(&json, "drifts");
	vector_for_each(row, &comparison->functions)
		json_real(&json, NULL, row->drift > 0 ? row->drift : 1, 12);
	json_end(&json);
	json_bool(&json, "children", comparison->options.children);
	json_bool(&json, "hasDrift", comparison->has_drift);
	json_object(&json, "words");
	for (enum verdict verdict = 0; verdict <= VERDICT_UNKNOWN; verdict++)
		json_text(&json, verdict_name(verdict), diff_verdict_word(comparison, verdict));
	json_end(&json);
	diff_summarize(comparison, json_string_begin(&json, "summary"));
	json_string_end(&json);
	if (regression) {
		diff_name_regression(comparison, regression, json_string_begin(&json, "regression"));
		json_string_end(&json);
	}
	json_end(&json);
	return NULL;
}

struct error *diff_html_write(const struct diff_view *view, struct stream *stream)
{
	CLEANUP(writer_free) struct writer writer = { view, .times = { .slot_length = 1, .slot_count = 1 } };
	struct buffer *out = &stream->buffer;

	TRY(page_functions_number(&writer.functions, view->admitted));
	TRY(match_functions(&writer));
	TRY(write_numbers(&writer));
	TRY(write_facts(&writer));
	TRY(write_diff(&writer));
	buffer_string(out, html_start);
	TRY(html_embed(out, "facts", &writer.facts));
	TRY(html_embed(out, "numbers", &writer.numbers));
	TRY(html_embed(out, "diff", &writer.diff));
	buffer_string(out, html_end);
	return NULL;
}
