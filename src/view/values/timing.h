/* The parts of `values --returns` and `--slower` that are about time, as text and as JSON. */
#pragma once

#include "analysis/values/values.h"
#include "view/json.h"
#include "view/short_names.h"

/* "min 1.20 us, median ...". There must be some durations. */
void timing_append_figures(struct buffer *out, const struct value_timing *timing);

/* The value of a parameter of one call, which must be available. */
void timing_append_only_value(struct buffer *out, const struct value_parameter *parameter);

/* These append whole lines that are fit for a terminal. */
void timing_text_causes(struct buffer *out, const struct value_function *function,
			const struct short_names *names);
void timing_text_slowest(struct buffer *out, const struct value_function *function,
			 const struct short_names *names);

/* Adds the names that those two show. */
MUST_USE struct error *timing_text_add_names(struct short_names *names, const struct value_timing *timing);

/* Adds keys to the function's object. */
void timing_json(struct json *json, const struct value_function *function, bool is_of_slow_calls);
