/* `mem --layout`: the same accesses, by the structs that they touch. */
#pragma once

#include "cli/memory_input.h"

/* `type` is the name of the one to show, or NULL for all. Set `session->format`, and zero the rest. */
MUST_USE struct error *mem_show_layouts(const struct memory_settings *settings,
					const struct operands *operands, const char *type,
					double percent_limit, struct memory_session *session);
