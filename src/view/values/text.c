#include "view/values/text.h"

#include <inttypes.h>

#include "analysis/values/gaps.h"
#include "base/text.h"

enum {
	BAR_WIDTH = 24,
	MOST_CALLERS = 8,
	MOST_BUCKET_ROWS = 16,
	MOST_BESIDE_A_SUMMARY = 3, /* of the commonest values, where buckets or regions tell the rest */
	NOTABLE_PERCENT = 5
};

struct pen {
	struct buffer *out;
	const struct values *values;
	const struct values_style *style;
	struct buffer text;
	int indent;
};

static void start_line(struct pen *pen, int deeper)
{
	buffer_repeat(pen->out, ' ', pen->indent + deeper);
}

/* Takes what was appended to the pen's text. */
static void put_text(struct pen *pen, bool bold)
{
	bold &= pen->style->colour;
	buffer_string(pen->out, bold ? "\033[1m" : "");
	text_append(pen->out, buffer_text(&pen->text));
	buffer_string(pen->out, bold ? "\033[0m" : "");
	pen->out->failed |= pen->text.failed;
	pen->text.size = 0;
}

/* Labelled with the pen's text. */
static void put_bar(struct pen *pen, uint64_t count, uint64_t total)
{
	int filled = (int)(percentage(count, total) * BAR_WIDTH / 100 + 0.5);

	start_line(pen, 4);
	buffer_printf(pen->out, "%5.1f%% %9" PRIu64 " %s", percentage(count, total), count,
		      pen->style->colour ? "\033[36m" : "");
	buffer_repeat(pen->out, '#', filled);
	buffer_string(pen->out, pen->style->colour ? "\033[0m" : "");
	buffer_repeat(pen->out, ' ', BAR_WIDTH - filled + 1);
	put_text(pen, false);
	buffer_char(pen->out, '\n');
}

static void put_commonest(struct pen *pen, const struct value_parameter *parameter, size_t count,
			  bool with_rest)
{
	const struct value_histogram *histogram = &parameter->histogram;
	uint64_t rest = histogram->total;

	for (size_t i = 0; i < count; i++) {
		value_append(&pen->text, parameter->type, &histogram->values.items[i]);
		put_bar(pen, histogram->values.items[i].count, histogram->total);
		rest -= histogram->values.items[i].count;
	}
	if (!rest || !with_rest)
		return;
	buffer_string(&pen->text, "(other values)");
	put_bar(pen, rest, histogram->total);
}

/* Where there are too many for a chart, neighbours are joined. */
static void put_buckets(struct pen *pen, const struct value_parameter *parameter)
{
	const uint64_t *buckets = parameter->histogram.spread->buckets;
	size_t used = 0, joined = 0;
	uint64_t low = 0, start, high, sum = 0;

	for (size_t i = 0; i < VALUE_BUCKETS; i++)
		used += buckets[i] != 0;

	size_t in_each = (used + MOST_BUCKET_ROWS - 1) / MOST_BUCKET_ROWS;

	for (size_t i = 0; i < VALUE_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		value_bucket_range(i, &start, &high);
		low = joined++ ? low : start;
		sum += buckets[i];
		if (--used && joined < in_each)
			continue;
		value_append_number(&pen->text, parameter->type, low);
		if (low != high) {
			buffer_string(&pen->text, " to ");
			value_append_number(&pen->text, parameter->type, high);
		}
		put_bar(pen, sum, parameter->histogram.total);
		joined = sum = 0;
	}
}

static void put_summary(struct pen *pen, const struct value_parameter *parameter)
{
	const struct value_histogram *histogram = &parameter->histogram;
	size_t notable = 0;

	if (histogram->spread)
		put_buckets(pen, parameter);
	vector_for_each(region, &parameter->regions) {
		buffer_printf(&pen->text, "%s%s", strcmp(region->name, "NULL") != 0 ? "into " : "",
			      region->name);
		put_bar(pen, region->count, histogram->total);
	}
	while (notable < min_u64(histogram->values.count, MOST_BESIDE_A_SUMMARY) &&
	       percentage(histogram->values.items[notable].count, histogram->total) >= NOTABLE_PERCENT)
		notable++;
	if (!notable)
		return;
	start_line(pen, 4);
	buffer_string(pen->out, "of which:\n");
	put_commonest(pen, parameter, notable, false);
}

/* Whether the values that fit in a chart leave much untold. */
static bool is_scattered(const struct pen *pen, const struct value_histogram *histogram)
{
	uint64_t shown = 0;

	for (size_t i = 0; i < min_u64(histogram->values.count, pen->style->most_values); i++)
		shown += histogram->values.items[i].count;
	return percentage(shown, histogram->total) < 100 - NOTABLE_PERCENT;
}

static void put_remarks(struct pen *pen, const struct value_parameter *parameter, uint64_t samples)
{
	const struct value_histogram *histogram = &parameter->histogram;
	struct buffer *text = &pen->text;

	if (!histogram->total) {
		buffer_string(text, ": unavailable");
	} else if (value_is_constant(parameter)) {
		buffer_string(text, histogram->total == samples ? pen->values->is_exact
									  ? ": constant, always "
									  : ": constant in these samples, "
								: ": constant where available, ");
		value_append(text, parameter->type, histogram->values.items);
	} else if (histogram->spread && is_scattered(pen, histogram)) {
		buffer_string(text, ": min ");
		value_append_number(text, parameter->type, histogram->spread->least);
		buffer_string(text, histogram->other ? ", median about " : ", median ");
		value_append_number(text, parameter->type, histogram->spread->median);
		buffer_string(text, ", max ");
		value_append_number(text, parameter->type, histogram->spread->greatest);
	}
	if (parameter->is_assigned)
		buffer_string(text, " (assigned to: current values, not those passed)");
	if (parameter->from_callers)
		buffer_printf(text, " (%.0f%% entry values from callers)",
			      percentage(parameter->from_callers, histogram->total));
	put_text(pen, false);
	buffer_char(pen->out, '\n');
}

static void put_parameter(struct pen *pen, const struct value_function *function,
			  const struct value_parameter *parameter)
{
	uint64_t samples = function->samples;
	const struct value_histogram *histogram = &parameter->histogram;

	start_line(pen, 2);
	if (parameter->type == &value_register_type)
		buffer_printf(&pen->text, "register %s", parameter->name);
	else if (function->routine->language == LANGUAGE_GO)
		buffer_printf(&pen->text, "%s %s", parameter->name, parameter->type->name);
	else
		value_append_declaration(&pen->text, parameter->type, parameter->name);
	put_text(pen, true);
	put_remarks(pen, parameter, samples);
	if (histogram->total && is_scattered(pen, histogram) &&
	    (histogram->spread || parameter->regions.count))
		put_summary(pen, parameter);
	else if (!value_is_constant(parameter))
		put_commonest(pen, parameter, min_u64(histogram->values.count, pen->style->most_values),
			      true);
	for (enum value_gap gap = 0; gap < GAP_COUNT; gap++) {
		const char *cure = value_gap_cure(gap, pen->values, function);

		if (!parameter->gaps[gap])
			continue;
		start_line(pen, 4);
		buffer_printf(pen->out, "unavailable in %" PRIu64 " (%.1f%%): %s%s%s\n", parameter->gaps[gap],
			      percentage(parameter->gaps[gap], samples), value_gap_text(gap),
			      cure ? "; try " : "", cure ?: "");
	}
}

static void put_parameters(struct pen *pen, const struct value_function *function)
{
	for (uint32_t i = 0; i < function->parameter_count; i++)
		put_parameter(pen, function, &function->parameters[i]);
}

static void put_count(struct pen *pen, uint64_t samples)
{
	buffer_printf(pen->out, "%" PRIu64 " %s%s", samples, pen->values->is_exact ? "call" : "sample",
		      samples == 1 ? "" : "s");
}

static void put_callers(struct pen *pen, const struct value_function *function)
{
	size_t shown = min_u64(function->callers.count, max_u64(MOST_CALLERS, pen->style->most_values));

	for (size_t i = 0; i < shown; i++) {
		const struct value_function *caller = function->callers.items[i];

		buffer_string(pen->out, "  called from ");
		buffer_string(&pen->text, caller->symbol);
		put_text(pen, true);
		buffer_printf(pen->out, ": %.1f%%, ", percentage(caller->samples, function->samples));
		put_count(pen, caller->samples);
		buffer_char(pen->out, '\n');
		pen->indent = 2;
		put_parameters(pen, caller);
		pen->indent = 0;
	}
	if (shown < function->callers.count)
		buffer_printf(pen->out, "  and from %zu more; --top shows them\n",
			      function->callers.count - shown);
}

static void put_function(struct pen *pen, const struct value_function *function)
{
	struct buffer *out = pen->out;

	buffer_char(out, '\n');
	if (function->routine)
		value_append_signature(&pen->text, function->symbol, function->routine);
	else
		buffer_string(&pen->text, function->symbol);
	put_text(pen, true);
	buffer_string(out, "\n  ");
	if (!function->is_entry)
		buffer_printf(out, "%.2f%%, ", percentage(function->samples, pen->values->samples));
	put_count(pen, function->samples);
	buffer_printf(&pen->text, " in %s", function->object);
	if (function->implementation)
		buffer_printf(&pen->text, ", as %s", function->implementation);
	put_text(pen, false);
	if (function->inlined_samples)
		buffer_printf(out, ", %.0f%% inlined",
			      percentage(function->inlined_samples, function->samples));
	if (function->has_rounds)
		buffer_string(out,
			      "; current values, at calls and at rounds of a loop that starts at its entry");
	if (function->shows_registers && function->samples)
		buffer_string(out, function->is_entry
					   ? "; register contents on entry"
					   : "; register contents, which may no longer be arguments");
	else if (function->no_parameters && function->samples)
		buffer_printf(out, "; %s", function->no_parameters);
	buffer_char(out, '\n');
	if (function->callers.count)
		put_callers(pen, function);
	else if (function->samples)
		put_parameters(pen, function);
}

static void put_heading(struct pen *pen)
{
	static const char *const sources[] = { [SOURCE_TIMER] = "timer",
					       [SOURCE_EVENT] = "interrupt",
					       [SOURCE_PEBS] = "precise (PEBS)",
					       [SOURCE_IBS] = "precise (IBS)" };
	const struct values *values = pen->values;

	if (values->source == SOURCE_BREAKPOINT) {
		buffer_string(pen->out, values->is_exact ? "# Arguments as passed, in every call.\n"
					: values->counts_calls
						? "# Arguments as passed. Shares are of the calls seen.\n"
						: "# Arguments as passed, seen in short windows. Shares are "
						  "weighted by time, not by calls;\n"
						  "# --every-call counts calls.\n");
		return;
	}
	buffer_printf(&pen->text, "# %" PRIu64 " %s samples of %s. Shares are weighted by %s, not by calls.",
		      values->samples, sources[values->source], values->event->name,
		      value_weight_name(values));
	put_text(pen, false);
	buffer_string(pen->out,
		      "\n# Each is the current value at the sample; --function shows arguments as passed.\n");
}

void values_text_append(struct buffer *out, const struct values *values, const struct values_style *style)
{
	struct pen pen = { out, values, style };
	size_t shown = 0;

	put_heading(&pen);
	for (; shown < values->functions.count; shown++) {
		if (percentage(values->functions.items[shown]->samples, values->samples) <
		    style->percent_limit)
			break;
		put_function(&pen, values->functions.items[shown]);
	}
	if (shown < values->functions.count)
		buffer_printf(out, "\n# Below %g%%: %zu more; --percent-limit 0 shows them.\n",
			      style->percent_limit, values->functions.count - shown);
	buffer_free(&pen.text);
}
