/* The checks of `doctor`, as text and as JSON. */
#pragma once

#include "record/checkup/checkup.h"

void checkup_text_append(struct buffer *out, const checks *all, bool colour);
void checkup_json_append(struct buffer *out, const checks *all);
