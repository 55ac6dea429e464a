/*
 * Keeps a full ring buffer from misnaming code.
 *
 * A ring buffer that has no room drops the records of mappings, forks and execs along with the samples, and
 * does not say which. So after such a gap, what the recording says about any process may be out of date. Each
 * process gets a snapshot of its maps from /proc when it is next sampled or forks: see `struct
 * maps_snapshot_chunk`.
 *
 *	|  gap  |     sample ... sample | snapshot
 *	              `- from           `- until: MMAP2 records say what is there now
 */
#pragma once

#include "base/interner.h"
#include "format/encode.h"

/* On the recording's clock. */
struct gap {
	uint64_t start, end;
};

/* A stretch of one ring buffer in which a process was seen. */
struct process_sighting {
	uint64_t first, last;
	int32_t pid;
	bool is_birth; /* its fork or exec, up to which there is no doubt about it */
};

/* Starts out zeroed but for `clock` and `stamp`. */
struct gaps {
	clockid_t clock;
	struct record_stamp stamp;
	VECTOR(struct gap) all;
	uint64_t open_since; /* the start of a gap that this pass found, or 0 */
	VECTOR(struct process_sighting) sightings; /* of this pass, after the `earlier` of the one before */
	size_t earlier;
	MAP(uint64_t) known_at; /* by pid: when its mappings were last beyond doubt */
	struct buffer records; /* made here, for the caller to take and empty */
};

static inline void gaps_add_sighting(struct gaps *gaps, int32_t pid, uint64_t time, bool is_birth)
{
	gaps->records.failed |=
		!vector_push(&gaps->sightings, (struct process_sighting){ time, time, pid, is_birth });
}

static inline void gaps_note_sample(struct gaps *gaps, int32_t pid, uint64_t time)
{
	struct process_sighting *last =
		gaps->sightings.count > gaps->earlier ? vector_last(&gaps->sightings) : NULL;

	if (last && last->pid == pid && !last->is_birth && last->last <= time)
		last->last = time;
	else
		gaps_add_sighting(gaps, pid, time, false);
}

/* Takes a FORK or COMM record. */
void gaps_note_task(struct gaps *gaps, const struct perf_event_header *record, uint64_t time);

/* A ring buffer may have dropped records from that time until now. */
void gaps_note_full_ring(struct gaps *gaps, uint64_t since);

/* After each pass over the ring buffers. Makes the records of the snapshots that are due. */
MUST_USE struct error *gaps_take_snapshots(struct gaps *gaps);

void gaps_free(struct gaps *gaps);
