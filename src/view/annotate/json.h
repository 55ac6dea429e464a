/* An annotation as one JSON object, with every instruction and line. */
#pragma once

#include "analysis/annotation/annotation.h"
#include "view/json.h"

void annotate_json_append(struct json *json, const struct annotation *annotation);
