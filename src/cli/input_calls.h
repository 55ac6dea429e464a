/* The part of cli/input.h that is about calls: --function, --within, --slower and --weight. */
#pragma once

#include "cli/input.h"

/* Checks those settings, and sets what the session records and how it weighs calls. */
MUST_USE struct error *input_prepare_calls(const struct input_settings *settings, bool records,
					   struct session *session);
