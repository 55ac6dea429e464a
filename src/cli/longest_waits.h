/* report --waits. */
#pragma once

#include "cli/input.h"

/* `text` is the flag's value. Refuses what does not go with the flag, and sets up `session` for it. */
MUST_USE struct error *longest_waits_prepare(const char *text, const struct input_settings *settings,
					     enum output_format format, struct session *session,
					     size_t *count);

/* After input_open(). */
MUST_USE struct error *longest_waits_report(const struct input_settings *settings, struct session *session,
					    enum output_format format, size_t count, bool quiet);
