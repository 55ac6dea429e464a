/* The table of `mem`, for people and as JSON. */
#pragma once

#include "analysis/memory/memory.h"

/* Rows below `percent_limit` of the addressed samples are only counted. */
void memory_text_append(struct buffer *out, const struct accesses *accesses, const struct memory_table *table,
			double percent_limit);

void memory_json_append(struct buffer *out, const struct accesses *accesses,
			const struct memory_table *table);
