/* Why a parameter or a whole function has no values, and what would give it some. */
#pragma once

#include "analysis/values/points.h"
#include "analysis/values/values.h"

/* Short and stable, for machines; and for people. */
const char *value_gap_name(enum value_gap gap);
const char *value_gap_text(enum value_gap gap);

/* Completes "try ...". NULL where no step would help this function. */
const char *value_gap_cure(enum value_gap gap, const struct values *values,
			   const struct value_function *function);

/* Appends why the parameters of the function at a point are not known, with the cure. */
void value_explain_no_parameters(const struct value_point *point, struct buffer *text);
