/* The first lines of a summary: what ran, for how long, and whose code it was. */
#pragma once

#include "view/summary/screen.h"

/* At most six lines. */
void summary_heading_write(struct summary_screen *screen, const struct summary *summary, const char *title);
