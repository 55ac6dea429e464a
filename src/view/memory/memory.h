/* The table of `mem`, for people, as JSON and as CSV. */
#pragma once

#include "analysis/memory/memory.h"

/* Rows below `percent_limit` of the table's weight are only counted. */
MUST_USE struct error *memory_text_append(struct buffer *out, const struct memory_table *table,
					  double percent_limit, bool full_names);

MUST_USE struct error *memory_json_append(struct buffer *out, const struct memory_table *table);
MUST_USE struct error *memory_csv_append(struct buffer *out, const struct memory_table *table);
