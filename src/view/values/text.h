/* `values` for a terminal: each function's signature, and a bar chart for each parameter. */
#pragma once

#include "analysis/values/values.h"

struct values_style {
	bool colour;
	double percent_limit; /* of a function's share of the samples */
	size_t max_values; /* in one chart */
	bool full_names;
};

MUST_USE struct error *values_text_append(struct buffer *out, const struct values *values,
					  const struct values_style *style);
