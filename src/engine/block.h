/*
 * A run of whole records, small enough to stay in a CPU's cache: the unit of work for a worker.
 * Its bytes are in memory if they came from a pipe or were compressed, and otherwise are read again.
 */
#pragma once

#include "format/metadata.h"
#include "format/sample.h"

enum {
	BLOCK_SIZE = 256 * 1024
};

/* How far one counter of a SAMPLE_READ sample has moved since the last sample that showed it. */
struct counter_step {
	uint32_t record; /* the sample's offset in the block */
	uint32_t event;
	uint64_t step;
};

struct block {
	uint8_t *bytes; /* or NULL if they are in `fd` at `offset` */
	int fd;
	uint64_t offset;
	uint32_t size;

	const char *file; /* for messages, with `origin` */
	uint64_t origin;
	bool was_compressed; /* `origin` is then only that of the record around the first one */

	uint64_t position; /* the size of all blocks before it */
	uint64_t start_time; /* of the record before it: one without a time counts as coming with the last */
	uint64_t first_time, last_time;
	uint32_t samples;
	uint32_t first_sample; /* the number of samples in all blocks that were visited before it */
	VECTOR(struct counter_step) steps;
};

typedef VECTOR(struct block *) block_list;

/* Copies the block's bytes to `bytes`, which has room for `block->size`. */
MUST_USE struct error *block_read(const struct block *block, uint8_t *bytes);

/* The copy lacks the steps. Destroy it also after an error. */
MUST_USE struct error *block_copy(const struct block *block, struct block **copy);

/* Accepts NULL. */
void block_destroy(struct block *block);

/* A place among the records of a block. */
struct block_walk {
	const struct block *block;
	const uint8_t *bytes;
	uint32_t next, end; /* offsets in the block */

	/* The record that block_next() came to. */
	struct record record;
	const struct event *event; /* or NULL */
	uint64_t time;
	bool has_time;
	uint32_t sample_number; /* only for a visitor: dense, and another for each sample */
};

static inline struct block_walk block_walk(const struct block *block, const uint8_t *bytes)
{
	return (struct block_walk){ block, bytes, 0, block->size, .time = block->start_time };
}

static inline bool block_next(struct block_walk *walk, const struct metadata *metadata)
{
	if (walk->end - walk->next < RECORD_HEADER_SIZE)
		return false;
	walk->record = record_at(walk->bytes + walk->next, metadata->swapped);
	/* The scan found them whole, but the file may have been rewritten since. */
	if (UNLIKELY(walk->record.size < RECORD_HEADER_SIZE || walk->record.size > walk->end - walk->next))
		return false;
	walk->next += walk->record.size;
	walk->event = metadata_event_of(metadata, &walk->record);
	walk->has_time = record_time(&walk->record, walk->event, &walk->time);
	return true;
}

/* The offset in the block of the record that the walk stands at. */
static inline uint32_t block_walk_offset(const struct block_walk *walk)
{
	return walk->next - walk->record.size;
}

/* That record's time on the timeline. */
static inline uint64_t block_walk_moment(const struct block_walk *walk, const struct metadata *metadata)
{
	return metadata_is_timed(metadata) ? walk->time : walk->block->position + block_walk_offset(walk);
}

/* Its offset in the recording. */
static inline uint64_t block_origin(const struct block *block, uint32_t record)
{
	return block->origin + (block->was_compressed ? 0 : record);
}

/*
 * Whether the event's samples stand for the counters that they carry. Such a sample counts once for each
 * counter that moved, with the step as its period.
 */
static inline bool event_samples_counters(const struct event *event)
{
	return event_samples(event, PERF_SAMPLE_READ) && (event->attr.read_format & PERF_FORMAT_ID);
}

/* The steps of the sample at that offset. Returns their number. */
size_t block_steps(const struct block *block, uint32_t record, const struct counter_step **steps);
