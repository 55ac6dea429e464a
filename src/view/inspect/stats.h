/* How many records a recording has, by type and by event, in the layout of `perf report --stats`. */
#pragma once

#include "base/buffer.h"
#include "format/metadata.h"

enum {
	STATS_RECORD_TYPES = 128 /* above every type that has a name */
};

struct event_stats {
	uint64_t samples, lost_samples;
};

/* Zeroed, it is empty and ready. */
struct stats {
	uint64_t total, unknown;
	uint64_t by_type[STATS_RECORD_TYPES];
	uint64_t samples_without_event;
	VECTOR(struct event_stats) events;
};

MUST_USE struct error *stats_add(struct stats *stats, const struct metadata *metadata,
				 const struct record *record);

void stats_print(struct buffer *out, const struct stats *stats, const struct metadata *metadata);

/* Suits CLEANUP. */
void stats_free(struct stats *stats);
