#include "view/values/text.h"

#include <inttypes.h>

#include "analysis/values/gaps.h"
#include "base/clock.h"
#include "base/text.h"
#include "view/colour.h"
#include "view/short_names.h"
#include "view/values/timing.h"

enum {
	BAR_WIDTH = 24,
	MAX_CALLERS = 8,
	MAX_BUCKET_ROWS = 16,
	MAX_BESIDE_A_SUMMARY = 3, /* of the commonest values, where buckets or regions tell the rest */
	FINEST_DURATION = 2048,
	NOTABLE_PERCENT = 5
};

struct printer {
	struct buffer *out;
	const struct values *values;
	const struct values_style *style;
	struct buffer text;
	int indent;
	struct short_names names;
};

static void printer_free(struct printer *printer)
{
	buffer_free(&printer->text);
	short_names_free(&printer->names);
}

static void start_line(struct printer *printer, int deeper)
{
	buffer_repeat(printer->out, ' ', printer->indent + deeper);
}

/* Takes what was appended to the printer's text. */
static void put_text(struct printer *printer, bool bold)
{
	/* What is bold is a declaration. */
	size_t width = bold && !printer->style->full_names ? 2 * (size_t)SHORT_NAME_WIDTH : SIZE_MAX;

	bold &= printer->style->colour;
	buffer_string(printer->out, bold ? COLOUR_BOLD : "");
	short_declaration_append(printer->out, buffer_text(&printer->text), width);
	buffer_string(printer->out, bold ? COLOUR_PLAIN : "");
	printer->out->failed |= printer->text.failed;
	printer->text.size = 0;
}

/* Labelled with the printer's text. */
static void put_bar(struct printer *printer, uint64_t count, uint64_t total)
{
	int filled = (int)(percentage(count, total) * BAR_WIDTH / 100 + 0.5);

	start_line(printer, 4);
	buffer_printf(printer->out, "%5.1f%% %9" PRIu64 " %s", percentage(count, total), count,
		      printer->style->colour ? COLOUR_CYAN : "");
	buffer_repeat(printer->out, '#', filled);
	buffer_string(printer->out, printer->style->colour ? COLOUR_PLAIN : "");
	buffer_repeat(printer->out, ' ', BAR_WIDTH - filled + 1);
	put_text(printer, false);
	buffer_char(printer->out, '\n');
}

static void put_commonest(struct printer *printer, const struct value_parameter *parameter, size_t count,
			  bool with_rest)
{
	const struct value_histogram *histogram = &parameter->histogram;
	uint64_t rest = histogram->total;

	for (size_t i = 0; i < count; i++) {
		value_append(&printer->text, parameter->type, &histogram->values.items[i]);
		put_bar(printer, histogram->values.items[i].count, histogram->total);
		rest -= histogram->values.items[i].count;
	}
	if (!rest || !with_rest)
		return;
	buffer_string(&printer->text, "(other values)");
	put_bar(printer, rest, histogram->total);
}

/* Where there are too many for a chart, neighbours are joined. */
static void put_buckets(struct printer *printer, const struct value_parameter *parameter)
{
	const uint64_t *buckets = parameter->histogram.spread->buckets;
	size_t used = 0, joined = 0;
	uint64_t low = 0, start, high, sum = 0;

	for (size_t i = 0; i < VALUE_BUCKETS; i++)
		used += buckets[i] != 0;

	size_t in_each = (used + MAX_BUCKET_ROWS - 1) / MAX_BUCKET_ROWS;

	for (size_t i = 0; i < VALUE_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		value_bucket_range(i, &start, &high);
		low = joined++ ? low : start;
		sum += buckets[i];
		if (--used && joined < in_each)
			continue;
		value_append_number(&printer->text, parameter->type, low);
		if (low != high) {
			buffer_string(&printer->text, " to ");
			value_append_number(&printer->text, parameter->type, high);
		}
		put_bar(printer, sum, parameter->histogram.total);
		joined = sum = 0;
	}
}

static void put_summary(struct printer *printer, const struct value_parameter *parameter)
{
	const struct value_histogram *histogram = &parameter->histogram;
	size_t notable = 0;

	if (histogram->spread)
		put_buckets(printer, parameter);
	vector_for_each(region, &parameter->regions) {
		buffer_printf(&printer->text, "%s%s", region->is_null ? "" : "into ", region->name);
		put_bar(printer, region->count, histogram->total);
	}
	while (notable < min_u64(histogram->values.count, MAX_BESIDE_A_SUMMARY) &&
	       percentage(histogram->values.items[notable].count, histogram->total) >= NOTABLE_PERCENT)
		notable++;
	if (!notable)
		return;
	start_line(printer, 4);
	buffer_string(printer->out, "of which:\n");
	put_commonest(printer, parameter, notable, false);
}

/* Whether the values that fit in a chart leave much untold. */
static bool is_scattered(const struct printer *printer, const struct value_histogram *histogram)
{
	uint64_t shown = 0;

	for (size_t i = 0; i < min_u64(histogram->values.count, printer->style->max_values); i++)
		shown += histogram->values.items[i].count;
	return percentage(shown, histogram->total) < 100 - NOTABLE_PERCENT;
}

static void put_remarks(struct printer *printer, const struct value_parameter *parameter, uint64_t samples)
{
	const struct value_histogram *histogram = &parameter->histogram;
	struct buffer *text = &printer->text;

	if (!histogram->total) {
		buffer_string(text, ": unavailable");
	} else if (value_is_constant(parameter)) {
		buffer_string(text, histogram->total == samples ? printer->values->is_exact
									  ? ": constant, always "
									  : ": constant in these samples, "
								: ": constant where available, ");
		value_append(text, parameter->type, histogram->values.items);
	} else if (histogram->spread && is_scattered(printer, histogram)) {
		buffer_string(text, ": min ");
		value_append_number(text, parameter->type, histogram->spread->min);
		buffer_string(text, histogram->other ? ", median about " : ", median ");
		value_append_number(text, parameter->type, histogram->spread->median);
		buffer_string(text, ", max ");
		value_append_number(text, parameter->type, histogram->spread->max);
	}
	if (parameter->is_assigned)
		buffer_string(text, " (assigned to: current values, not those passed)");
	if (parameter->from_callers)
		buffer_printf(text, " (%.0f%% entry values from callers)",
			      percentage(parameter->from_callers, histogram->total));
	put_text(printer, false);
	buffer_char(printer->out, '\n');
}

static void put_parameter(struct printer *printer, const struct value_function *function,
			  const struct value_parameter *parameter)
{
	bool is_result = parameter >= value_results(function);
	uint64_t samples = is_result ? function->timing.durations.count : function->samples;

	parameter = value_most_telling(parameter);

	const struct value_histogram *histogram = &parameter->histogram;

	start_line(printer, 2);
	if (is_result)
		buffer_printf(&printer->text, "returns %s",
			      parameter->type == &value_register_type ? "in its first result register"
								      : parameter->type->name);
	else if (parameter->type == &value_register_type)
		buffer_printf(&printer->text, "register %s", parameter->name);
	else if (function->routine && function->routine->language == LANGUAGE_GO)
		buffer_printf(&printer->text, "%s %s", parameter->name, parameter->type->name);
	else
		value_append_declaration(&printer->text, parameter->type, parameter->name);
	put_text(printer, true);
	put_remarks(printer, parameter, samples);
	if (histogram->total && is_scattered(printer, histogram) &&
	    (histogram->spread || parameter->regions.count))
		put_summary(printer, parameter);
	else if (!value_is_constant(parameter))
		put_commonest(printer, parameter,
			      min_u64(histogram->values.count, printer->style->max_values), true);
	for (enum value_gap gap = 0; gap < GAP_COUNT; gap++) {
		const char *cure = value_gap_cure(gap, printer->values, function);

		if (!parameter->gaps[gap])
			continue;
		start_line(printer, 4);
		buffer_printf(printer->out, "unavailable in %" PRIu64 " (%.1f%%): %s%s%s\n",
			      parameter->gaps[gap], percentage(parameter->gaps[gap], samples),
			      value_gap_text(gap), cure ? "; try " : "", cure ?: "");
	}
}

static void put_durations(struct printer *printer, const struct value_timing *timing)
{
	start_line(printer, 2);
	buffer_string(&printer->text, "duration");
	put_text(printer, true);
	buffer_string(printer->out, ": ");
	timing_append_figures(printer->out, timing);
	buffer_char(printer->out, '\n');
	for (size_t at = 0; at < timing->durations.count;) {
		struct duration_bucket bucket = value_timing_bucket(timing, &at);

		/* Shorter times cannot be told from the probe's own. */
		while (at < timing->durations.count && timing->durations.items[at] < FINEST_DURATION)
			bucket.count += value_timing_bucket(timing, &at).count;
		if (bucket.low < FINEST_DURATION)
			buffer_printf(&printer->text, "below %s", time_text(FINEST_DURATION).text);
		else
			buffer_printf(&printer->text, "%s to %s", time_text(bucket.low).text,
				      time_text(bucket.high).text);
		put_bar(printer, bucket.count, timing->durations.count);
	}
}

static void put_parameters(struct printer *printer, const struct value_function *function)
{
	for (uint32_t i = 0; i < function->parameter_count; i++)
		if (!function->parameters[i].is_hidden)
			put_parameter(printer, function, &function->parameters[i]);
	if (!function->timing.durations.count)
		return;
	for (uint32_t i = 0; i < function->result_count; i++)
		put_parameter(printer, function, &value_results(function)[i]);
	put_durations(printer, &function->timing);
}

static void put_count(struct printer *printer, uint64_t samples)
{
	buffer_printf(printer->out, "%" PRIu64 " %s%s", samples,
		      printer->values->is_exact ? "call" : "sample", plural(samples));
}

static void put_callers(struct printer *printer, const struct value_function *function)
{
	size_t shown = min_u64(function->callers.count, max_u64(MAX_CALLERS, printer->style->max_values));

	for (size_t i = 0; i < shown; i++) {
		const struct value_function *caller = function->callers.items[i];

		buffer_string(printer->out, "  called from ");
		buffer_string(&printer->text, short_names_get(&printer->names, caller->symbol));
		put_text(printer, true);
		buffer_printf(printer->out, ": %.1f%%, ", percentage(caller->samples, function->samples));
		put_count(printer, caller->samples);
		buffer_char(printer->out, '\n');
		printer->indent = 2;
		put_parameters(printer, caller);
		printer->indent = 0;
	}
	if (shown < function->callers.count)
		buffer_printf(printer->out, "  and from %zu more; --top shows them\n",
			      function->callers.count - shown);
}

static void put_left_out(struct printer *printer, const struct value_timing *timing)
{
	const struct value_timing *rest = timing->rest ? &timing->rest->timing : NULL;

	if (rest && rest->durations.count) {
		buffer_printf(printer->out, "  %zu faster: ", rest->durations.count);
		timing_append_figures(printer->out, rest);
		buffer_char(printer->out, '\n');
	}
	if (timing->unpaired)
		buffer_printf(printer->out,
			      "  %" PRIu64 " not seen to return, so without a result and a duration\n",
			      timing->unpaired);
}

static void put_function(struct printer *printer, const struct value_function *function)
{
	struct buffer *out = printer->out;

	buffer_char(out, '\n');
	if (function->routine)
		value_append_signature(&printer->text, short_names_get(&printer->names, function->symbol),
				       function->routine);
	else
		buffer_string(&printer->text, short_names_get(&printer->names, function->symbol));
	put_text(printer, true);
	buffer_string(out, "\n  ");
	if (!function->is_entry)
		buffer_printf(out, "%.2f%%, ", percentage(function->samples, printer->values->samples));
	put_count(printer, function->samples);
	buffer_printf(&printer->text, " in %s", function->object);
	if (function->implementation)
		buffer_printf(&printer->text, ", as %s", function->implementation);
	put_text(printer, false);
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
	put_left_out(printer, &function->timing);
	timing_text_causes(out, function, &printer->names);
	if (function->callers.count)
		put_callers(printer, function);
	else if (function->samples)
		put_parameters(printer, function);
	timing_text_slowest(out, function, &printer->names);
}

static void put_heading(struct printer *printer)
{
	static const char *const sources[] = { [SOURCE_TIMER] = "timer",
					       [SOURCE_EVENT] = "interrupt",
					       [SOURCE_PEBS] = "precise (PEBS)",
					       [SOURCE_IBS] = "precise (IBS)" };
	const struct values *values = printer->values;

	if (values->source == SOURCE_BREAKPOINT) {
		buffer_string(printer->out,
			      values->is_exact ? "# Arguments as passed, in every call.\n"
			      : values->counts_calls
				      ? "# Arguments as passed. Shares are of the calls seen.\n"
				      : "# Arguments as passed, seen in short windows. Shares are "
					"weighted by time, not by calls;\n"
					"# --every-call counts calls.\n");
		if (values->slower)
			buffer_printf(printer->out, "# Only calls that took longer than %s.\n",
				      time_text(values->slower).text);
		if (values->has_returns)
			buffer_printf(printer->out,
				      "# A hit of a breakpoint costs %s here, which is taken out of the "
				      "durations.\n",
				      time_text(values->hit_cost).text);
		return;
	}
	buffer_printf(
		&printer->text, "# %" PRIu64 " %s samples of %s. Shares are weighted by %s, not by calls.",
		values->samples, sources[values->source], values->event->name, value_weight_name(values));
	put_text(printer, false);
	buffer_string(printer->out,
		      "\n# Each is the current value at the sample; --function shows arguments as passed.\n");
}

static struct error *shorten_names(struct printer *printer)
{
	vector_for_each(function, &printer->values->functions) {
		TRY(short_names_add(&printer->names, (*function)->symbol, NULL));
		TRY(timing_text_add_names(&printer->names, &(*function)->timing));
		vector_for_each(caller, &(*function)->callers)
			TRY(short_names_add(&printer->names, (*caller)->symbol, NULL));
	}
	return short_names_finish(&printer->names);
}

struct error *values_text_append(struct buffer *out, const struct values *values,
				 const struct values_style *style)
{
	CLEANUP(printer_free)
	struct printer printer = { out, values, style, .names = short_names_start(style->full_names) };
	size_t shown = 0;

	TRY(shorten_names(&printer));
	put_heading(&printer);
	for (; shown < values->functions.count; shown++) {
		if (percentage(values->functions.items[shown]->samples, values->samples) <
		    style->percent_limit)
			break;
		put_function(&printer, values->functions.items[shown]);
	}
	if (shown < values->functions.count)
		buffer_printf(out, "\n# Below %g%%: %zu more; --percent-limit 0 shows them.\n",
			      style->percent_limit, values->functions.count - shown);
	return NULL;
}
