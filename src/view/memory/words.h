/* What the views of `mem` and `sharing` say alike. */
#pragma once

#include "analysis/memory/access_sources.h"
#include "view/json.h"

enum {
	MAX_COLUMN_WIDTH = 60 /* a longer cell pushes its own row out of line, and no other */
};

/* area_append(), made harmless for a terminal. */
void area_text(struct buffer *out, const struct data_area *area);

/* Lines that start with "# ": the source, the samples, and why some have no address. */
void accesses_heading(struct buffer *out, const struct access_summary *summary);

/* Opens the JSON object with the same. */
struct json accesses_json_document(struct buffer *out, const struct access_summary *summary);

/* These append members to a JSON object. */
void typed_summary_json(struct json *json, const struct access_summary *summary);
void function_json(struct json *json, const struct frame *frame);
void area_json(struct json *json, const struct data_area *area);
const char *type_doubt_name(enum type_doubt doubt);

/* Completes "so many accesses ...", with the cure if there is one. `object` has the code that made them. */
void type_doubt_text(struct buffer *out, enum type_doubt doubt, const char *object);

void latency_json(struct json *json, const struct latency *latency);
