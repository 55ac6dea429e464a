/*
 * A sample of OFF_CPU_EVENT is a stretch of time: it ends at the sample's time, and its period is its length.
 *
 * The recorder writes a long wait in pieces, each of which starts at the very nanosecond at which the last
 * one ended. The scanner holds a long piece back until it is known to be the last, so that everything behind
 * the scanner meets one sample for one wait.
 */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "profile/filter.h"

/* It starts zeroed. */
struct waits {
	MAP(uint8_t *) held; /* by tid: an owned copy of the wait so far, or NULL */
	const struct event *event;
	struct buffer whole; /* finished waits, as records, which the caller takes */
	uint64_t first_held_end; /* as of the last waits_release(), or 0 if none was held */
};

/* Whether the event's samples can be pieces. It is cheap enough to ask of every sample. */
static inline bool waits_come_in_pieces(const struct event *event)
{
	return UNLIKELY(event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES) &&
	       event->attr.type == PERF_TYPE_SOFTWARE && event_is_off_cpu(event) &&
	       event_samples(event, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD);
}

/* Sets `*taken` unless the record is a whole wait as it stands. */
MUST_USE struct error *waits_take(struct waits *waits, const struct record *record,
				  const struct sample *sample, bool *taken);

/* Finishes the waits whose next piece would have come by `time`. */
void waits_release(struct waits *waits, uint64_t time);

void waits_free(struct waits *waits);

/* Cuts a wait down to what lies in `times`, which are in order and apart. False if nothing does. */
bool wait_clip(struct sample *sample, const spans *times);

/* Refuses to cut a wait into too many quanta. `quantum` may be 0. */
MUST_USE struct error *wait_check_quantum(uint64_t length, uint64_t quantum);

/* Writes the sample's time and period into the bytes of its record. */
void wait_store(uint8_t *record, const struct sample *sample);
