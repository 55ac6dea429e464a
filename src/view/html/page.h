/* A profile as one web page that needs nothing else. docs/reference/html.md describes it. */
#pragma once

#include "view/export/export.h"

/* Grouped by this too, a page's functions are the rows of `report`. Only those without a name are merged. */
extern const struct column page_function_column;

/* The profile must list its samples. */
MUST_USE struct error *html_write(const struct export_input *input, struct stream *stream);
