#include "view/values/json.h"

#include "analysis/values/gaps.h"
#include "view/values/timing.h"

static void put_number(struct json *json, const char *key, const struct data_type *type, uint64_t number)
{
	value_append_number(json_string_begin(json, key), type, number);
	json_string_end(json);
}

static void put_spread(struct json *json, const struct value_parameter *parameter)
{
	const struct value_spread *spread = parameter->histogram.spread;

	put_number(json, "min", parameter->type, spread->min);
	put_number(json, "median", parameter->type, spread->median);
	put_number(json, "max", parameter->type, spread->max);
	json_array(json, "buckets");
	for (size_t i = 0; i < VALUE_BUCKETS; i++) {
		uint64_t low, high;

		if (!spread->buckets[i])
			continue;
		value_bucket_range(i, &low, &high);
		json_object(json, NULL);
		put_number(json, "low", parameter->type, low);
		put_number(json, "high", parameter->type, high);
		json_unsigned(json, "count", spread->buckets[i]);
		json_end(json);
	}
	json_end(json);
}

static void put_values(struct json *json, const struct value_parameter *parameter)
{
	json_array(json, "values");
	vector_for_each(value, &parameter->histogram.values) {
		json_object(json, NULL);
		value_append(json_string_begin(json, "value"), parameter->type, value);
		json_string_end(json);
		json_text(json, "symbol", value->target.symbol);
		json_unsigned(json, "count", value->count);
		json_end(json);
	}
	json_end(json);
	if (parameter->type->kind != DATA_POINTER)
		return;
	json_array(json, "regions");
	vector_for_each(region, &parameter->regions) {
		json_object(json, NULL);
		json_text(json, "name", region->name);
		json_unsigned(json, "count", region->count);
		json_end(json);
	}
	json_end(json);
}

static void put_gaps(struct json *json, const char *key, const struct value_parameter *parameter)
{
	json_object(json, key);
	for (enum value_gap gap = 0; gap < GAP_COUNT; gap++)
		json_nonzero(json, value_gap_name(gap), parameter->gaps[gap]);
	json_end(json);
}

static void put_strings(struct json *json, const struct value_parameter *contents)
{
	json_array(json, "strings");
	vector_for_each(value, &contents->histogram.values) {
		json_object(json, NULL);
		buffer_append(json_string_begin(json, "value"), value->text.bytes, value->text.size);
		json_string_end(json);
		if (value->text.is_cut)
			json_bool(json, "truncated", true);
		json_unsigned(json, "count", value->count);
		json_end(json);
	}
	json_end(json);
	json_unsigned(json, "strings_other", contents->histogram.other);
	put_gaps(json, "strings_unavailable", contents);
}

/* `key` is NULL in an array. */
static void put_parameter(struct json *json, const char *key, const struct value_parameter *parameter)
{
	const struct value_histogram *histogram = &parameter->histogram;

	if (key)
		json_object(json, key);
	else
		json_row(json);
	json_text(json, "name", parameter->name);
	json_text(json, "type", parameter->type->name);
	json_unsigned(json, "available", histogram->total);
	json_unsigned(json, "other", histogram->other);
	json_unsigned(json, "slack", histogram->slack);
	json_unsigned(json, "entry_values", parameter->from_callers);
	json_bool(json, "constant", value_is_constant(parameter));
	json_bool(json, "assigned", parameter->is_assigned);
	put_gaps(json, "unavailable", parameter);
	put_values(json, parameter);
	if (parameter->contents)
		put_strings(json, parameter->contents);
	if (histogram->spread)
		put_spread(json, parameter);
	json_end(json);
}

static void open_function(struct json *json, const struct value_function *function)
{
	json_row(json);
	if (function->stack.count) {
		json_text(json, "symbol", function->stack.items[0]);
		json_array(json, "stack");
		vector_for_each(name, &function->stack)
			json_text(json, NULL, *name);
		json_end(json);
		return;
	}
	json_text(json, "symbol", function->function_start ? UNKNOWN_NAME : function->symbol);
	if (function->function_start)
		json_hex(json, "function_start", function->function_start);
	json_text(json, "dso", function->object);
}

static void put_parameters(struct json *json, const struct value_function *function)
{
	json_unsigned(json, "samples", function->samples);
	json_array(json, "parameters");
	for (uint32_t i = 0; i < function->parameter_count; i++)
		if (!function->parameters[i].is_hidden)
			put_parameter(json, NULL, &function->parameters[i]);
	for (uint32_t i = 1; i < function->result_count; i++)
		put_parameter(json, NULL, &value_results(function)[i]);
	json_end(json);
	if (function->result_count)
		put_parameter(json, "result", value_results(function));
}

static void put_function(struct json *json, const struct values *values,
			 const struct value_function *function)
{
	open_function(json, function);
	json_text(json, "mode", function->is_entry ? "entry" : "sampled");
	json_text(json, "weight",
		  values->counts_calls && !function->has_rounds ? "calls" : value_weight_name(values));
	json_text(json, "shows",
		  function->shows_registers			? "registers"
		  : function->is_entry && !function->has_rounds ? "passed"
								: "current");
	json_text(json, "implementation", function->implementation);
	if (function->routine) {
		value_append_signature(json_string_begin(json, "signature"), function->symbol,
				       function->routine);
		json_string_end(json);
	}
	json_unsigned(json, "inlined_samples", function->inlined_samples);
	put_parameters(json, function);
	if (values->has_returns) {
		json_unsigned(json, "unpaired", function->timing.unpaired);
		timing_json(json, function, values->slower);
	}
	json_array(json, "callers");
	vector_for_each(caller, &function->callers) {
		open_function(json, *caller);
		put_parameters(json, *caller);
		if (values->has_returns)
			timing_json(json, *caller, false);
		json_end(json);
	}
	json_end(json);
	json_end(json);
}

void values_json_append(struct buffer *out, const struct values *values, double percent_limit)
{
	static const char *const sources[] = { [SOURCE_TIMER] = "timer",
					       [SOURCE_EVENT] = "event",
					       [SOURCE_PEBS] = "pebs",
					       [SOURCE_IBS] = "ibs",
					       [SOURCE_BREAKPOINT] = "breakpoint" };
	struct json json = json_document(out, NULL);

	json_text(&json, "source", sources[values->source]);
	json_text(&json, "event", values->event->name);
	json_unsigned(&json, "samples", values->samples);
	json_bool(&json, "exact", values->is_exact);
	if (values->has_returns)
		json_unsigned(&json, "probe_cost", values->hit_cost);
	json_nonzero(&json, "slower", values->slower);
	json_array(&json, "functions");
	vector_for_each(function, &values->functions) {
		if (100.0 * (double)(*function)->samples < percent_limit * (double)values->samples)
			break;
		put_function(&json, values, *function);
	}
	json_finish(&json);
}
