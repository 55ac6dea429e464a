/* A profile as one web page that needs nothing else. docs/reference/html.md describes it. */
#pragma once

#include "view/export/export.h"

/* The profile must list its samples. */
MUST_USE struct error *html_write(const struct export_input *input, struct stream *stream);
