/* The checks of `doctor`, as text and as JSON. */
#pragma once

#include "record/doctor/doctor.h"

void doctor_text_append(struct buffer *out, const checks *all, bool colour);
void doctor_json_append(struct buffer *out, const checks *all);
