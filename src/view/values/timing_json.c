#include "view/values/timing.h"

static void put_durations(struct json *json, const char *key, const struct value_timing *timing)
{
	static const struct {
		const char *key;
		unsigned percent;
	} figures[] = { { "min", 0 }, { "median", 50 }, { "p99", 99 }, { "max", 100 } };

	json_object(json, key);
	json_unsigned(json, "count", timing->durations.count);
	for (size_t i = 0; timing->durations.count && i < ARRAY_SIZE(figures); i++)
		json_unsigned(json, figures[i].key, value_timing_percentile(timing, figures[i].percent));
	json_array(json, "buckets");
	for (size_t at = 0; at < timing->durations.count;) {
		struct duration_bucket bucket = value_timing_bucket(timing, &at);

		json_object(json, NULL);
		json_unsigned(json, "low", bucket.low);
		json_unsigned(json, "high", bucket.high);
		json_unsigned(json, "count", bucket.count);
		json_end(json);
	}
	json_end(json);
	json_end(json);
}

static void put_stack(struct json *json, const name_stack *stack)
{
	json_array(json, "stack");
	vector_for_each(name, stack)
		json_text(json, NULL, *name);
	json_end(json);
}

static void put_contrast(struct json *json, const struct value_contrast *contrast)
{
	const struct data_type *type = contrast->parameter->type;

	json_row(json);
	json_text(json, "name", contrast->parameter->name);
	if (contrast->value && contrast->value->text.is_string)
		buffer_append(json_string_begin(json, "value"), contrast->value->text.bytes,
			      contrast->value->text.size);
	else if (contrast->value)
		value_append(json_string_begin(json, "value"), type, contrast->value);
	else
		value_append_number(json_string_begin(json, contrast->is_upper_bound ? "high" : "low"), type,
				    contrast->bound);
	json_string_end(json);
	json_unsigned(json, "slow", contrast->slow);
	json_unsigned(json, "slow_total", contrast->slow_total);
	json_unsigned(json, "rest", contrast->rest);
	json_unsigned(json, "rest_total", contrast->rest_total);
	json_end(json);
}

static void put_only_value(struct json *json, const char *key, const struct value_parameter *parameter)
{
	if (!parameter->histogram.total)
		return;
	timing_append_only_value(json_string_begin(json, key), parameter);
	json_string_end(json);
}

static void put_slow_call(struct json *json, const struct slow_call *slow)
{
	const struct value_function *values = slow->values;

	json_row(json);
	json_unsigned(json, "time", slow->call->start);
	json_unsigned(json, "duration", slow->call->duration);
	json_signed(json, "pid", slow->call->pid);
	json_signed(json, "tid", slow->call->tid);
	json_array(json, "arguments");
	for (uint32_t i = 0; i < values->parameter_count; i++) {
		if (values->parameters[i].is_hidden)
			continue;
		json_object(json, NULL);
		json_text(json, "name", values->parameters[i].name);
		put_only_value(json, "value", &values->parameters[i]);
		json_end(json);
	}
	json_end(json);
	if (values->result_count)
		put_only_value(json, "result", value_results(values));
	put_stack(json, &slow->stack);
	json_end(json);
}

static void put_share(struct json *json, const struct time_share *share)
{
	json_row(json);
	json_unsigned(json, "period", share->time);
	json_text(json, "state", thread_state_name(share->state));
	json_text(json, "wait_kind", share->wait_kind ? wait_kind_name(share->wait_kind) : NULL);
	put_stack(json, &share->stack);
	json_end(json);
}

void timing_json(struct json *json, const struct value_function *function, bool is_of_slow_calls)
{
	const struct value_timing *timing = &function->timing;

	put_durations(json, "duration", timing);
	if (!is_of_slow_calls)
		return;
	put_durations(json, "faster", timing->rest ? &timing->rest->timing : &(struct value_timing){ 0 });
	json_array(json, "commoner");
	vector_for_each(contrast, &timing->contrasts)
		put_contrast(json, contrast);
	json_end(json);
	json_array(json, "elapsed");
	vector_for_each(share, &timing->shares)
		put_share(json, share);
	json_end(json);
	json_array(json, "slowest");
	vector_for_each(slow, &timing->slowest)
		put_slow_call(json, slow);
	json_end(json);
}
