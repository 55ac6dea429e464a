/* The lines of text for records other than samples, which the --show flags ask for. */
#pragma once

#include "view/script/writer.h"

bool script_shows_record(const struct script_context *context, const struct item *item);
void script_record(struct script_writer *writer, const struct item *item);

/* What follows the type's name on such a line, which `report -D` shows too. */
void script_record_details(struct buffer *out, const struct record *record);
