/* Two builds compared, as one web page that needs nothing else. */
#pragma once

#include "view/diff/diff.h"

/* The comparison is by function, and its profile has stacks. */
MUST_USE struct error *diff_html_write(const struct diff_view *view, struct stream *stream);
