/*
 * A thread that is born while sonde attaches may or may not have inherited its parent's events, and nothing
 * tells which. It gets events of its own in any case, so it and its offspring may have each event twice.
 * This keeps, for each thread, event and CPU, the samples of the first descriptor that speaks.
 */
#pragma once

#include "base/interner.h"
#include "record/counters/counters.h"

/* Starts out zeroed, and then lets everything through. */
struct dedup {
	MAP(uint64_t) slots; /* by descriptor id: its event and CPU */
	MAP(uint64_t) sources; /* by thread and slot: the descriptor id that counts */
	MAP(uint64_t) parents; /* by thread id: the thread that started it */
};

MUST_USE struct error *dedup_prepare(struct dedup *dedup, const struct counters *counters);

/* Whether `record` is a sample to be dropped. Must see all records. */
bool dedup_is_duplicate(struct dedup *dedup, const struct perf_event_header *record);

void dedup_free(struct dedup *dedup);
