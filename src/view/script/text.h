/* Records as the lines of `perf script`, column for column, so that whatever parses those parses these. */
#pragma once

#include "view/script/writer.h"

/* Whether script_text_item() writes anything for it. */
bool script_text_shows(const struct script_context *context, const struct item *item);

void script_text_item(struct script_writer *writer, const struct item *item);

/* Whether the text names what lies at the event's data addresses, as it does for page faults. */
bool script_text_names_data(const struct event *event, uint64_t fields);
