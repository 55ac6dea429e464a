/*
 * The one pass that must go through a recording in order. It looks only at each record's header and time:
 * it cuts the records into blocks, hands those about tasks and mappings to the timeline, and counts.
 *
 * A file that can be read again is one batch. A pipe or a compressed file is cut into batches at round
 * marks: no record after the end of round N+1 is older than any record of round N. Blocks that wait for
 * their time go to a temporary file once they fill MEMORY_FOR_BLOCKS.
 */
#pragma once

#include "base/progress.h"
#include "engine/block.h"
#include "engine/deferred.h"
#include "engine/waits.h"
#include "format/reader.h"
#include "timeline/timeline.h"

enum {
	MEMORY_FOR_BLOCKS = 32 << 20,
	COUNTED_RECORD_TYPES = 128
};

struct event_counts {
	uint64_t lost_records, lost_samples; /* the sums of LOST and of LOST_SAMPLES records */
};

struct scan_counts {
	VECTOR(struct event_counts) events; /* may be shorter than the list of events */
	uint64_t by_type[COUNTED_RECORD_TYPES];
	uint64_t unknown; /* records of a type that this build does not know */
	uint64_t without_event; /* samples with an id that no event has */
	uint64_t first_without_event; /* its offset */
	uint64_t late; /* records older than a batch that was done before they came */
	uint64_t first_sample_time,
		last_sample_time; /* the first is the start of a wait, if that is earlier */
};

struct scanner {
	/* Set by the owner, with `spill_fd` at -1; the rest starts zeroed. */
	struct reader *reader;
	struct timeline *timeline;
	int spill_fd;
	/* How many nanoseconds a live stream is held up for JIT functions; 0 for until their process ends. */
	uint64_t jit_timeout;
	bool eager; /* a batch can end before the first sample */
	bool reads_all; /* in one batch, whatever the source */
	struct progress *progress; /* or NULL */
	/* Called once, when a long scan has met a sample in the kernel. May be NULL. */
	void (*prefetch_kernel)(void *owner);
	void *owner;

	/* The blocks that nobody has taken yet, in the order of the file. Whoever takes one destroys it. */
	block_list blocks;
	uint64_t horizon; /* every record up to and including this time has been seen */
	bool ended;
	bool met_kernel;
	struct deferred deferred;
	struct waits waits;
	struct scan_counts counts;

	struct block *open;
	uint32_t part; /* of the open block */
	uint64_t position, time, latest_time;
	uint64_t latest_in_last_round, latest_in_round_before;
	size_t bytes_in_memory, new_bytes;
	uint64_t spilled, input_size; /* the latter counts compressed records as they are stored */
	MAP(uint64_t) counter_values;
};

/* Reads the next batch, and moves the horizon. */
MUST_USE struct error *scanner_scan(struct scanner *scanner);

/* Moves the horizon as if no record older than those seen could come any more. */
void scanner_settle(struct scanner *scanner);

/* Begins the progress of reading. */
void scanner_announce(const struct scanner *scanner);

void scanner_free(struct scanner *scanner);

/* The samples that the kernel could not deliver for that event. */
uint64_t scan_counts_lost(const struct scan_counts *counts, const struct event *event);
