/* What a summary or an export says that it is of. */
#pragma once

#include "analysis/stacks/admitted.h"

/* Sets `title` to `given`; if that is NULL, to the recorded command, or else to the busiest program. */
MUST_USE struct error *title_make(const struct admitted *admitted, const char *given, struct buffer *title);

/* Whether the recorder followed its command from the exec on, and not a running process or the machine. */
bool command_is_target(const struct dictionary *dictionary);
