/*
 * The loop that moves records from the ring buffers to the stages, until the target is over or a signal
 * comes. It empties them itself, or takes what the threads of record/pumps.h have taken out.
 */
#pragma once

#include "base/error.h"

struct drain_totals {
	uint64_t samples;
	uint64_t lost; /* records of any kind that found no room in a ring buffer */
	uint64_t dropped; /* samples that the kernel or the hardware missed for other reasons */
	uint64_t throttles;
	uint64_t first_sample_time, last_sample_time;
};

static inline void drain_totals_cover(struct drain_totals *totals, uint64_t time)
{
	totals->first_sample_time =
		totals->first_sample_time ? min_u64(totals->first_sample_time, time) : time;
	totals->last_sample_time = max_u64(totals->last_sample_time, time);
}

void drain_totals_merge(struct drain_totals *sum, const struct drain_totals *part);

struct event;
struct record;
struct stage;

/* Counts a record from a ring buffer, and returns its time. All events have that where the first does. */
uint64_t drain_totals_add(struct drain_totals *totals, const struct record *record,
			  const struct event *first);

/*
 * Sends to the stages behind `head`, and stops the counters at the end. The totals hold even after an error.
 */
MUST_USE struct error *drain_until_end(struct stage *head);
