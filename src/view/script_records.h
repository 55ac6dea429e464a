/* The lines of text for records other than samples, which the --show flags ask for. */
#pragma once

#include "view/script_pen.h"

bool script_shows_record(const struct script_context *context, const struct item *item);
void script_record(struct script_pen *pen, const struct item *item);
