/* `report --summary`. */
#pragma once

#include "cli/input.h"

/* After input_prepare(): opens the recording, and prints its summary. */
MUST_USE struct error *summary_report(const struct input_settings *settings, struct session *session,
				      bool quiet);
