/*
 * How one worker adds up its samples. Only the collector's files include this.
 *
 *	sample - cache -+- hit ----------------------------+- the entry's weight
 *	                '- miss - place frames - intern key -'
 *
 * The tables are larger than the CPU's caches, so each step takes a batch of samples, whose misses overlap.
 */
#pragma once

#include "engine/collector.h"
#include "engine/internal.h"
#include "engine/label_reader.h"
#include "engine/sample_cache.h"
#include "engine/stack.h"

/* Bits of a context's `stack_end` until check_part(), which mends each distinct stack once. */
enum {
	STACK_UNCHECKED = 0x80,
	STACK_OF_MAIN_THREAD = 0x40
};

/* Samples that wait to be looked up together. */
struct pending {
	size_t count;
	struct interned keys[INTERNER_BATCH];
	struct profile_sample samples[INTERNER_BATCH];
	struct buffer bytes; /* of the keys */
	uint32_t entries[INTERNER_BATCH]; /* of those that were looked up last */
};

/* What the cache knows by one number. Has no padding. */
struct cached_context {
	struct profile_context context;
	uint32_t is_main_thread;
	const struct space *space; /* or NULL */
};

/* The number that a thread's last sample had. */
struct recent_context {
	int32_t pid, tid;
	uint32_t event, labels;
	struct lifetime valid;
	uint32_t id;
};

/* A sample on its way through the cache. */
struct queued_sample {
	const uint8_t *record;
	struct profile_sample sample;
};

struct sample_queue {
	size_t count;
	struct sample_query queries[INTERNER_BATCH];
	struct queued_sample samples[INTERNER_BATCH];
};

/* What one worker has added up. Its frame numbers are the worker's own until the end. */
struct profile_part {
	MAP(struct weight) weights;
	profile_samples samples; /* their entries count from the part's first */
	size_t sliced_samples; /* how many were left when they were last merged */
	bool lists_samples, has_unchecked;
	struct sample_cache cache;
	uint32_t generation; /* the worker's, for which the cache and the recent contexts hold */
	struct interner contexts; /* struct cached_context */
	struct recent_context recent[TASK_CACHE_SIZE]; /* by tid */
	struct sample_queue unasked, missed;
	struct pending pending;
	uint64_t time; /* of the sample at hand, as is the next */
	uint32_t number;
	struct {
		struct profile_context context;
		uint32_t frames[1 + STACK_MAX_DEPTH];
	} key;
	uint64_t addresses[STACK_MAX_DEPTH];
	struct label_reader labels;
	wall_pieces pieces;
	const struct wall_piece *piece; /* among them, while its labels are read */
};

struct collector {
	struct engine *engine;
	struct collect_options options;
	enum wait_cut cuts_waits;
	uint32_t kept_depth; /* after the frame filter, which needs whole stacks; or 0 */
	VECTOR(struct profile_part *) parts; /* by worker */
	struct label_tracepoints tracepoints;
};

/* The visitor's `sample`; `context` is the collector. */
MUST_USE struct error *collector_add_sample(void *context, unsigned number, const struct block_walk *walk,
					    const struct sample *sample);

/* Its `next_samples`, where there are no labels. */
MUST_USE struct error *collector_add_plain_samples(void *context, unsigned number, struct block_walk *walk);

/* Counts the samples that wait in a worker's batches, and which point into its block. */
MUST_USE struct error *collector_settle_part(const struct collector *collector, unsigned number);

/* Adds what the cache has served to the entries, and empties it. */
void collector_drain_cache(struct profile_part *part, struct worker *worker);
