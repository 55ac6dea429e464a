#include "view/values/json.h"

#include <inttypes.h>

#include "analysis/values/gaps.h"
#include "view/jsonl_keys.h"

struct printer {
	struct buffer *out;
	struct buffer text;
};

/* Takes what was appended to the printer's text. */
static void put_text(struct printer *printer)
{
	json_string(printer->out, buffer_text(&printer->text));
	printer->out->failed |= printer->text.failed;
	printer->text.size = 0;
}

static void put_number(struct printer *printer, const char *before, const struct data_type *type,
		       uint64_t number)
{
	buffer_string(printer->out, before);
	value_append_number(&printer->text, type, number);
	put_text(printer);
}

static void put_spread(struct printer *printer, const struct value_parameter *parameter)
{
	const struct value_spread *spread = parameter->histogram.spread;
	const char *separator = "{\"low\": ";

	put_number(printer, ", \"min\": ", parameter->type, spread->least);
	put_number(printer, ", \"median\": ", parameter->type, spread->median);
	put_number(printer, ", \"max\": ", parameter->type, spread->greatest);
	buffer_string(printer->out, ", \"buckets\": [");
	for (size_t i = 0; i < VALUE_BUCKETS; i++) {
		uint64_t low, high;

		if (!spread->buckets[i])
			continue;
		value_bucket_range(i, &low, &high);
		put_number(printer, separator, parameter->type, low);
		put_number(printer, ", \"high\": ", parameter->type, high);
		buffer_printf(printer->out, ", \"count\": %" PRIu64 "}", spread->buckets[i]);
		separator = ", {\"low\": ";
	}
	buffer_char(printer->out, ']');
}

static void put_values(struct printer *printer, const struct value_parameter *parameter)
{
	struct buffer *out = printer->out;

	buffer_string(out, ", \"values\": [");
	vector_for_each(value, &parameter->histogram.values) {
		buffer_string(out,
			      value == parameter->histogram.values.items ? "{\"value\": " : ", {\"value\": ");
		value_append(&printer->text, parameter->type, value);
		put_text(printer);
		if (value->target.symbol)
			jsonl_text(out, "symbol", value->target.symbol);
		buffer_printf(out, ", \"count\": %" PRIu64 "}", value->count);
	}
	buffer_char(out, ']');
	if (parameter->type->kind != DATA_POINTER)
		return;
	buffer_string(out, ", \"regions\": [");
	vector_for_each(region, &parameter->regions) {
		buffer_string(out, region == parameter->regions.items ? "{\"name\": " : ", {\"name\": ");
		json_string(out, region->name);
		buffer_printf(out, ", \"count\": %" PRIu64 "}", region->count);
	}
	buffer_char(out, ']');
}

static void put_parameter(struct printer *printer, const struct value_parameter *parameter)
{
	const struct value_histogram *histogram = &parameter->histogram;
	struct buffer *out = printer->out;
	const char *separator = "";

	buffer_string(out, "\n  {\"name\": ");
	json_string(out, parameter->name);
	jsonl_text(out, "type", parameter->type->name);
	buffer_printf(
		out,
		", \"available\": %" PRIu64 ", \"other\": %" PRIu64 ", \"slack\": %" PRIu64
		", \"entry_values\": %" PRIu64 ", \"constant\": %s, \"assigned\": %s, \"unavailable\": {",
		histogram->total, histogram->other, histogram->slack, parameter->from_callers,
		value_is_constant(parameter) ? "true" : "false", parameter->is_assigned ? "true" : "false");
	for (enum value_gap gap = 0; gap < GAP_COUNT; gap++)
		if (parameter->gaps[gap]) {
			buffer_printf(out, "%s\"%s\": %" PRIu64, separator, value_gap_name(gap),
				      parameter->gaps[gap]);
			separator = ", ";
		}
	buffer_char(out, '}');
	put_values(printer, parameter);
	if (histogram->spread)
		put_spread(printer, parameter);
	buffer_char(out, '}');
}

static void open_function(struct buffer *out, const struct value_function *function, bool is_first)
{
	buffer_string(out, is_first ? "\n{\"symbol\": " : ",\n{\"symbol\": ");
	json_string(out, function->function_start ? UNKNOWN_NAME : function->symbol);
	if (function->function_start)
		jsonl_hex(out, "function_start", function->function_start);
	jsonl_text(out, "dso", function->object);
}

static void put_parameters(struct printer *printer, const struct value_function *function)
{
	buffer_printf(printer->out, ", \"samples\": %" PRIu64 ", \"parameters\": [", function->samples);
	for (uint32_t i = 0; i < function->parameter_count; i++) {
		buffer_string(printer->out, i ? "," : "");
		put_parameter(printer, &function->parameters[i]);
	}
	buffer_char(printer->out, ']');
}

static void put_function(struct printer *printer, const struct values *values,
			 const struct value_function *function)
{
	struct buffer *out = printer->out;

	jsonl_text(out, "mode", function->is_entry ? "entry" : "sampled");
	jsonl_text(out, "weight",
		   values->counts_calls && !function->has_rounds ? "calls" : value_weight_name(values));
	jsonl_text(out, "shows",
		   function->shows_registers			 ? "registers"
		   : function->is_entry && !function->has_rounds ? "passed"
								 : "current");
	if (function->implementation)
		jsonl_text(out, "implementation", function->implementation);
	if (function->routine) {
		buffer_string(out, ", \"signature\": ");
		value_append_signature(&printer->text, function->symbol, function->routine);
		put_text(printer);
	}
	buffer_printf(out, ", \"inlined_samples\": %" PRIu64, function->inlined_samples);
	put_parameters(printer, function);
	buffer_string(out, ", \"callers\": [");
	vector_for_each(caller, &function->callers) {
		open_function(out, *caller, caller == function->callers.items);
		put_parameters(printer, *caller);
		buffer_char(out, '}');
	}
	buffer_string(out, "]}");
}

void values_json_append(struct buffer *out, const struct values *values, double percent_limit)
{
	static const char *const sources[] = { [SOURCE_TIMER] = "timer",
					       [SOURCE_EVENT] = "event",
					       [SOURCE_PEBS] = "pebs",
					       [SOURCE_IBS] = "ibs",
					       [SOURCE_BREAKPOINT] = "breakpoint" };
	struct printer printer = { out };

	buffer_printf(out, JSON_DOCUMENT "\"source\": \"%s\"", sources[values->source]);
	jsonl_text(out, "event", values->event->name);
	buffer_printf(out, ", \"samples\": %" PRIu64 ", \"exact\": %s, \"functions\": [", values->samples,
		      values->is_exact ? "true" : "false");
	vector_for_each(function, &values->functions) {
		if (100.0 * (double)(*function)->samples < percent_limit * (double)values->samples)
			break;
		open_function(out, *function, function == values->functions.items);
		put_function(&printer, values, *function);
	}
	buffer_string(out, "\n]}\n");
	buffer_free(&printer.text);
}
