/*
 * Empties some ring buffers once, counts their records, and works out how soon to do so again. The drain has
 * one drainer for all ring buffers, unless there are pumps, which each have one for a few.
 */
#pragma once

#include "record/counters/counters.h"
#include "record/drain.h"

enum {
	DRAINER_MAX_WAIT_MILLISECONDS = 80
};

/* How full the ring buffers have been. It starts zeroed. */
struct ring_fill {
	uint64_t full_since; /* one of them may have dropped records from then on; or 0 */
	bool was_crowded; /* one of them may have had no room for a large sample */
};

struct drainer {
	struct cpu_ring *rings;
	size_t ring_count;
	const struct event *first; /* of the recording */
	/* This gets whole records, aligned to 8, which are counted already and last only for the call. */
	struct error *(*take)(void *context, const void *records, size_t size);
	void *context;
	struct drain_totals *totals;
	int wait; /* the milliseconds after which the next run should come */

	/* These belong to drainer_run(). */
	uint64_t safe_time; /* up to which the current ring buffer cannot have dropped a mapping */
	int64_t safe_room; /* what it can hold beyond the records read so far without dropping one */
	struct ring_scratch scratch;
};

/* Adds to `fill`. */
MUST_USE struct error *drainer_run(struct drainer *drainer, struct ring_fill *fill);

void ring_fill_add(struct ring_fill *sum, struct ring_fill part);
