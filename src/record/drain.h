/*
 * The loop that moves records from the ring buffers to a sink until the target is over or a signal asks to
 * stop. It looks at no more of a sample than its header, pid and time.
 */
#pragma once

#include "record/binaries/identity.h"
#include "record/counters/counters.h"
#include "record/sink.h"
#include "record/target/target.h"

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

/*
 * `synthesizer` holds records that go ahead of the kernel's.
 * `identities` may be NULL. Stops the counters at the end. `totals` is valid even after an error.
 */
MUST_USE struct error *drain_until_end(struct counters *counters, struct target *target,
				       const struct buffer *synthesizer, struct identities *identities,
				       struct record_sink sink, struct drain_totals *totals);
