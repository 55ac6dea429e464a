/* The columns that start a line of text for any record: who, where and when. */
#pragma once

#include "view/script/writer.h"

struct line_start {
	const char *comm; /* the timeline's, or NULL */
	int32_t comm_tid; /* the thread that it belongs to */
	int32_t pid, tid, cpu;
	uint64_t time;
};

void script_line_start(struct script_writer *writer, const struct script_event *event,
		       const struct record *record, const struct line_start *start);

/* Seconds with 6 or 9 decimals, then ": ". */
void script_time(struct buffer *out, uint64_t time, bool nanoseconds);
