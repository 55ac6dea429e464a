/* An annotation as one JSON object, with every instruction and line. */
#pragma once

#include "analysis/annotation/annotation.h"

void annotate_json_append(struct buffer *out, const struct annotation *annotation);
