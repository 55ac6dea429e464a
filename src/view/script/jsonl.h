/* Records as JSON Lines. docs/reference/scripting.md lists the keys, which are promised for good. */
#pragma once

#include "view/json.h"
#include "view/script/writer.h"

/* Opens a line's object, which json_finish() ends. */
static inline struct json jsonl_begin(struct buffer *out, const char *type)
{
	struct json json = { out };

	json_object(&json, NULL);
	json_text(&json, "type", type);
	return json;
}

void jsonl_sample(struct script_writer *writer, const struct item *item);
void jsonl_record(struct script_writer *writer, const struct item *item);

static inline void jsonl_item(struct script_writer *writer, const struct item *item)
{
	if (item->record.type == PERF_RECORD_SAMPLE)
		jsonl_sample(writer, item);
	else
		jsonl_record(writer, item);
}

/* The members for the counters of a sample or of a READ record. */
void jsonl_counters(struct json *json, const struct script_context *context, const struct item *item,
		    const struct sample_counters *counters);
