/* An event's attr as perf spells it: ", name = value" for each field that is not zero. */
#pragma once

#include "base/buffer.h"
#include "format/event.h"

/* `sign` stands between a name and its value. */
void attr_print(struct buffer *out, const struct event *event, const char *sign);
