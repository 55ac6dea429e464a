/* A sum of periods for a person to read. */
#pragma once

#include "base/buffer.h"
#include "format/event.h"

/* To three digits: "1.25 s", "310 M". */
void amount_print(struct buffer *out, enum unit unit, double amount);
