/*
 * The readings of recent samples, and the check that their threads stood still: no CPU has switched the
 * thread in between the sample and the end of the reading. A reading can be checked once a whole pass over
 * the ring buffers has begun after it ended, since any such switch has come by then.
 */
#pragma once

#include "record/managed/readers.h"

struct switch_in {
	uint64_t time;
	int32_t tid;
};

/* Zeroed, it is empty and ready. */
struct evidence {
	managed_readings readings;
	VECTOR(struct switch_in) switches;
	uint64_t known_until; /* all switches before this time are here */
	uint64_t gap_end; /* before this time some may have been lost */
};

MUST_USE struct error *evidence_add_switch(struct evidence *evidence, int32_t tid, uint64_t time);

/* Takes the readers' readings after a pass. `gap_end` is 0 unless that pass found a ring buffer full. */
MUST_USE struct error *evidence_gather(struct evidence *evidence, struct readers *readers,
				       uint64_t pass_started, uint64_t gap_end);

/* Returns the sample's reading if it passes the check, or NULL. It lasts until evidence_forget(). */
struct managed_reading *evidence_vouch(const struct evidence *evidence, const struct sample *sample);

/* Drops what concerns only samples before that time. */
void evidence_forget(struct evidence *evidence, uint64_t time);

void evidence_free(struct evidence *evidence);
