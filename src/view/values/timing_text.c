
#include "base/clock.h"
#include "base/text.h"
#include "view/values/timing.h"

enum {
	MAX_CONTRASTS = 6,
	MAX_SHARES = 5,
	MAX_FRAMES = 12
};

void timing_append_figures(struct buffer *out, const struct value_timing *timing)
{
	buffer_printf(out, "min %s, median %s, p99 %s, max %s",
		      time_text(value_timing_percentile(timing, 0)).text,
		      time_text(value_timing_percentile(timing, 50)).text,
		      time_text(value_timing_percentile(timing, 99)).text,
		      time_text(value_timing_percentile(timing, 100)).text);
}

void timing_append_only_value(struct buffer *out, const struct value_parameter *parameter)
{
	value_append(out, parameter->type, value_most_telling(parameter)->histogram.values.items);
}

/* Escapes the line, and empties it. */
static void put_line(struct buffer *out, struct buffer *line)
{
	text_append(out, buffer_text(line));
	buffer_char(out, '\n');
	out->failed |= line->failed;
	line->size = 0;
}

static void append_names(struct buffer *line, const name_stack *stack, size_t first,
			 const struct short_names *names)
{
	for (size_t i = first; i < min_u64(stack->count, first + MAX_FRAMES); i++)
		buffer_printf(line, "%s%s", i > first ? " <- " : "", short_names_get(names, stack->items[i]));
	buffer_string(line, stack->count > first + MAX_FRAMES ? " <- ..." : "");
}

static void put_contrasts(struct buffer *out, const struct value_timing *timing)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_string(out, timing->contrasts.count ? "  commoner among the slow calls\n"
						   : "  no value is clearly commoner among the slow calls\n");
	for (size_t i = 0; i < min_u64(timing->contrasts.count, MAX_CONTRASTS); i++) {
		const struct value_contrast *contrast = &timing->contrasts.items[i];

		buffer_printf(&line, "    %5.1f%% of them, %5.1f%% of the rest: %s %s ",
			      percentage(contrast->slow, contrast->slow_total),
			      percentage(contrast->rest, contrast->rest_total), contrast->parameter->name,
			      contrast->value		 ? "="
			      : contrast->is_upper_bound ? "<="
							 : ">=");
		if (contrast->value)
			value_append(&line, contrast->parameter->type, contrast->value);
		else
			value_append_number(&line, contrast->parameter->type, contrast->bound);
		put_line(out, &line);
	}
}

void timing_text_causes(struct buffer *out, const struct value_function *function,
			const struct short_names *names)
{
	const struct value_timing *timing = &function->timing;
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (timing->rest && timing->durations.count)
		put_contrasts(out, timing);
	buffer_string(out, timing->shares.count ? "  where the slow calls ran and waited\n" : "");
	for (size_t i = 0; i < min_u64(timing->shares.count, MAX_SHARES); i++) {
		const struct time_share *share = &timing->shares.items[i];

		if (i && percentage(share->time, timing->shared_time) < 1)
			break;
		buffer_printf(&line, "    %5.1f%% %s", percentage(share->time, timing->shared_time),
			      thread_state_name(share->state));
		if (share->wait_kind)
			buffer_printf(&line, " (%s)", wait_kind_name(share->wait_kind));
		buffer_string(&line, share->stack.count ? " in " : "");
		append_names(&line, &share->stack, 0, names);
		put_line(out, &line);
	}
}

static void append_call(struct buffer *line, const struct value_function *values)
{
	buffer_char(line, '(');
	for (uint32_t i = 0; i < value_column_count(values); i++) {
		if (values->parameters[i].is_hidden)
			continue;
		if (i < values->parameter_count)
			buffer_printf(line, "%s%s = ", i ? ", " : "", values->parameters[i].name);
		else
			buffer_string(line, i == values->parameter_count ? ") = " : ", ");
		if (values->parameters[i].histogram.total)
			timing_append_only_value(line, &values->parameters[i]);
		else
			buffer_string(line, "<unavailable>");
	}
	buffer_string(line, values->result_count ? "" : ")");
}

void timing_text_slowest(struct buffer *out, const struct value_function *function,
			 const struct short_names *names)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_string(out, function->timing.slowest.count ? "  the slowest calls\n" : "");
	vector_for_each(slow, &function->timing.slowest) {
		const struct call *call = slow->call;

		buffer_printf(&line, "    %s at %s in thread %d: ", time_text(call->duration).text,
			      seconds_text(call->start, false).text, call->tid);
		append_call(&line, slow->values);
		put_line(out, &line);
		if (slow->stack.count < 2)
			continue;
		buffer_string(&line, "      from ");
		append_names(&line, &slow->stack, 1, names);
		put_line(out, &line);
	}
}

struct error *timing_text_add_names(struct short_names *names, const struct value_timing *timing)
{
	vector_for_each(share, &timing->shares)
		vector_for_each(name, &share->stack)
			TRY(short_names_add(names, *name, NULL));
	vector_for_each(slow, &timing->slowest)
		vector_for_each(name, &slow->stack)
			TRY(short_names_add(names, *name, NULL));
	return NULL;
}
