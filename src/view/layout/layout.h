/* The layouts of `mem --layout`, for people and as JSON. */
#pragma once

#include "analysis/layout/layout.h"

struct layout_style {
	double percent_limit; /* for types, and for the members of a long one */
	bool is_selected; /* the types were asked for by name */
	bool colour;
};

/* No line is wider than 120 columns. */
MUST_USE struct error *layouts_text_append(struct buffer *out, const struct layouts *layouts,
					   const struct layout_style *style);

void layouts_json_append(struct buffer *out, const struct layouts *layouts);
