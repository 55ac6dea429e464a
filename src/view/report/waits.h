/* The list of `report --waits`, and the heading that says whose critical path a report is of. */
#pragma once

#include "analysis/waits/longest.h"
#include "engine/elapsed.h"

MUST_USE struct error *waits_text_write(const struct longest_waits *longest, bool quiet, bool full_names,
					struct buffer *out, int fd);

MUST_USE struct error *waits_json_write(const struct longest_waits *longest, int fd);

/* Appends nothing unless the engine has a critical path. `engine` may be NULL. */
void critical_path_print_heading(struct buffer *out, const struct engine *engine);
