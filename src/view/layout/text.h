/* What the parts of the text share. */
#pragma once

#include "view/layout/layout.h"

enum {
	LAYOUT_WIDTH = 120
};

#define LAYOUT_MARGIN "   "

/* Like text_append(), but within `width` characters: without scopes, or else cut. */
size_t layout_append_fitted(struct buffer *out, const char *text, size_t width);

/* The table of a layout's rows. `*has_ambiguous` and `*has_folded` are set where it needs those explained. */
MUST_USE struct error *layout_table_append(struct buffer *out, const struct layouts *layouts,
					   const struct layout *layout, const struct layout_style *style,
					   bool *has_ambiguous, bool *has_folded);
