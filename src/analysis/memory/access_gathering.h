/* One worker's share of the accesses, before what memory they touched is known. */
#pragma once

#include "analysis/memory/access_reader.h"
#include "engine/label_reader.h"

enum {
	GATHERING_BATCH = 32,
	RECENT_ACCESSORS = 1 << 14
};

/* Its accessors have numbers of their own until the end. */
struct gathering {
	const struct accesses *accesses;
	unsigned worker;
	const struct label_list *sample_labels; /* or NULL */
	struct label_reader labels;
	struct access_reader reader;
	MAP(struct accessor) accessors;
	uint32_t recent[RECENT_ACCESSORS]; /* an accessor's number plus 1, by its frame and thread */
	MAP(struct stack_use) stacks; /* by thread and window */
	struct stack_use *last_stack; /* or NULL */
	MAP(int32_t) cpus; /* by tid: the one CPU of all its samples, or -1 */
	int32_t last_tid, last_cpu;
	VECTOR(struct access_run) runs;
	VECTOR(struct access *) slabs;
	size_t slab_used;
	uint64_t block_position; /* of the last run */
	struct waiting_sample waiting[GATHERING_BATCH];
	uint64_t waiting_block, waiting_offsets[GATHERING_BATCH];
	uint32_t waiting_numbers[GATHERING_BATCH];
	unsigned waiting_count;
	const struct event *event; /* of the last sample */
	bool takes_event, has_extras;

	/* With a frame filter, an accessor's frame is until the end a number in `call_stacks`. */
	bool keeps_stacks;
	struct interner call_stacks;
	u64_vector stack_addresses;
	u32_vector stack_frames;
};

/* Returns NULL without memory. */
MUST_USE struct gathering *gathering_create(const struct accesses *accesses, unsigned worker);

/* Hands each sample to the part of its worker. */
struct visitor gathering_visitor(struct accesses *accesses);

/* After the last sample: completes the accessors' counts. */
void gathering_finish(struct gathering *part);

/* Once the frames are named: the engine's id of the frame that one of the part's accessors is charged to. */
MUST_USE struct error *gathering_frame_id(struct gathering *part, const struct accessor_key *accessor,
					  uint32_t *id);

/* Adds the other part's uses of stacks. */
MUST_USE struct error *gathering_add_stacks(struct gathering *part, const struct gathering *other);

/* Frees all but the accesses themselves. It may be repeated. */
void gathering_trim(struct gathering *part);

/* Accepts NULL. */
void gathering_destroy(struct gathering *part);
