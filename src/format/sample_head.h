/* The fields that most samples have, decoded inline, so that a hot loop pays only for those that it uses. */
#pragma once

#include "format/sample.h"

#define SAMPLE_PLAIN_FIELDS                                                                                \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |                   \
	 PERF_SAMPLE_CALLCHAIN)

static inline uint64_t cursor_word_if(struct cursor *body, uint64_t present)
{
	return present ? cursor_u64(body) : 0;
}

/* Sets the fields up to the period. */
__attribute__((always_inline)) static inline void sample_decode_head(struct cursor *body,
								     const struct record *record,
								     const struct event *event,
								     struct sample *sample)
{
	uint64_t type = event->attr.sample_type;

	sample->event = event;
	sample->mode = record_mode(record);
	sample->has_exact_ip = record->misc & PERF_RECORD_MISC_EXACT_IP;
	sample->id = cursor_word_if(body, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = cursor_word_if(body, type & PERF_SAMPLE_IP);
	sample->pid = sample->tid = sample->cpu = -1;
	if (type & PERF_SAMPLE_TID) {
		sample->pid = (int32_t)cursor_u32(body);
		sample->tid = (int32_t)cursor_u32(body);
	}
	sample->time = cursor_word_if(body, type & PERF_SAMPLE_TIME);
	sample->addr = cursor_word_if(body, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		sample->id = cursor_u64(body);
	sample->stream_id = cursor_word_if(body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)cursor_u32(body);
		sample->stack_end = cursor_u32(body);
	}
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(body) : event->attr.sample_period;
}

/* sample_decode() for an event with only SAMPLE_PLAIN_FIELDS. False also if anything follows those. */
__attribute__((always_inline)) static inline bool
sample_decode_plain(const struct record *record, const struct event *event, struct sample *sample)
{
	struct cursor body = record_body(record);

	*sample = (struct sample){ 0 };
	sample_decode_head(&body, record, event, sample);
	if (event_samples(event, PERF_SAMPLE_CALLCHAIN))
		sample->callchain = cursor_words(&body, cursor_u64(&body));
	return !body.overrun && !body.left;
}
