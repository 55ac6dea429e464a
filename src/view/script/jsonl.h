/* Records as JSON Lines. docs/scripting.md lists the keys, which are promised for good. */
#pragma once

#include "view/script/writer.h"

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
void jsonl_counters(struct script_writer *writer, const struct item *item,
		    const struct sample_counters *counters);
