/* The columns of numbers before a row of a listing. */
#pragma once

#include "view/annotate/text.h"

/* The share of `whole`, and the counts that the style asks for. Without samples they are blank. */
void annotate_figures_append(struct buffer *out, const struct annotate_style *style, struct weight weight,
			     struct weight whole);

/* Their titles, after a column for the mark of a hot row. `title` is that of the share. */
void annotate_titles_append(struct buffer *out, const struct annotate_style *style, const char *title);
