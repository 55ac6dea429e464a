/*
 * Most events have only fields of a fixed size, and perhaps a callchain after them. A hot loop reads their
 * samples at offsets that it has worked out once, where sample_decode() asks for each field in turn.
 */
#pragma once

#include "format/sample.h"

/* Offsets in the record; 0 for a field that is not there. */
struct plain_layout {
	uint32_t ip, cpu, period, callchain;
	uint32_t size; /* up to the callchain's addresses */
};

/* False if the event's samples are not plain. */
static inline bool plain_layout_of(const struct event *event, struct plain_layout *layout)
{
	const uint64_t ids = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	const uint64_t others =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
	uint64_t type = event->attr.sample_type;
	uint32_t at = layout->ip = RECORD_HEADER_SIZE + (type & PERF_SAMPLE_IDENTIFIER ? 8 : 0);

	at += 8 * (3 + !!(type & PERF_SAMPLE_ADDR) + !!(type & PERF_SAMPLE_ID) +
		   !!(type & PERF_SAMPLE_STREAM_ID));
	layout->cpu = type & PERF_SAMPLE_CPU ? at : 0;
	at += layout->cpu ? 8 : 0;
	layout->period = type & PERF_SAMPLE_PERIOD ? at : 0;
	at += layout->period ? 8 : 0;
	layout->callchain = type & PERF_SAMPLE_CALLCHAIN ? at : 0;
	layout->size = at + (layout->callchain ? 8 : 0);
	return !event->swapped && (type & ~(ids | others)) == needed;
}

/*
 * Like sample_decode(), but leaves out the data address, the ids and the CPU. False also if anything follows
 * the event's fields.
 */
__attribute__((always_inline)) static inline bool plain_sample_decode(const struct record *record,
								      const struct event *event,
								      const struct plain_layout *layout,
								      struct sample *sample)
{
	const uint8_t *bytes = record->bytes;

	if (record->size < layout->size)
		return false;

	uint64_t depth = layout->callchain ? load_u64(bytes + layout->callchain, false) : 0;

	*sample = (struct sample){
		event,
		record_mode(record),
		record->misc & PERF_RECORD_MISC_EXACT_IP,
		.pid = (int32_t)load_u32(bytes + layout->ip + 8, false),
		.tid = (int32_t)load_u32(bytes + layout->ip + 12, false),
		.stack_end = layout->cpu ? load_u32(bytes + layout->cpu + 4, false) : 0,
		.ip = load_u64(bytes + layout->ip, false),
		.time = load_u64(bytes + layout->ip + 16, false),
		.period =
			layout->period ? load_u64(bytes + layout->period, false) : event->attr.sample_period,
		.callchain = { bytes + layout->size, depth },
	};
	return record->size % 8 == 0 && depth == (record->size - layout->size) / 8;
}
