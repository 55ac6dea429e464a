/* Draws an outline as a table. The narrower the terminal, the fewer columns: names go last. */
#pragma once

#include "view/tui/outline.h"

/* The titles go on row `first`, and the lines on the rows after it up to `end`. */
void table_draw(struct terminal *terminal, struct outline *outline, int first, int end);
