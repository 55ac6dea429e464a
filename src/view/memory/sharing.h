/* Contended cache lines, for people and as JSON. */
#pragma once

#include "analysis/memory/sharing.h"

struct sharing_style {
	size_t max_lines; /* the others are only counted; 0 shows all */
	bool colour, full_names;
};

MUST_USE struct error *sharing_text_append(struct buffer *out, const struct accesses *accesses,
					   const struct sharing *sharing, const struct sharing_style *style);

void sharing_json_append(struct buffer *out, const struct accesses *accesses, const struct sharing *sharing);
