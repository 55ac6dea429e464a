/* `values --format json`. */
#pragma once

#include "analysis/values/values.h"

/* One object with the functions that have at least `percent_limit` of the samples. */
void values_json_append(struct buffer *out, const struct values *values, double percent_limit);
