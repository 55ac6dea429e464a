/*
 * The records that a flight recorder holds.
 *
 *	segment:  opening | prologue | earlier | block, block, ...     segment: ...
 *
 * A block is a piece of the stream. Samples and the like count only for their own time, and go with their
 * block. All other records are state, which later samples need: it moves to `earlier`, and goes with the
 * segment.
 *
 * One thread adds records at a time. Another may read the finished segments while they are pinned.
 */
#pragma once

#include <pthread.h>

#include "format/metadata.h"
#include "record/window/window.h"

struct history_block {
	uint8_t *bytes;
	size_t size;
	uint64_t last_time;
};

struct history_segment {
	uint64_t start; /* when the running processes were described */
	struct buffer opening;
	struct buffer prologue; /* the state in its first round; the first segment has none */
	struct buffer earlier;
	VECTOR(struct history_block) blocks;
	struct copier *copier; /* or NULL */
};

typedef VECTOR(struct history_segment *) history_segments;

/* The owner sets the first four members, and the rest starts zeroed. */
struct history {
	const struct window_plan *plan;
	const struct metadata *metadata; /* the events as the file has them */
	clockid_t clock;
	pthread_mutex_t lock;

	/* These belong to the thread that adds. */
	struct buffer open; /* the next block */
	uint64_t open_since, open_last_time;
	bool is_in_prologue;
	uint64_t state_size, first_state_size; /* of the current segment: now, and once it had begun */
	uint64_t youth; /* the time in which it learns of all that was there before it */
	_Atomic uint64_t size; /* of all segments; any thread may read it, and the next */
	_Atomic bool has_outgrown; /* the current segment should end */

	/* The lock guards these. */
	history_segments segments; /* the last is the current one */
	size_t pinned; /* so many of the first */
	uint64_t complete_since; /* no later record was dropped */
	uint64_t awaited; /* the end of the oldest window that is yet to be written, or 0 */
};

/* Returns false for state. Otherwise sets `*time` to the last instant that the record is about, or to 0. */
bool history_is_momentary(const struct metadata *metadata, const struct record *record, uint64_t *time);

MUST_USE struct error *history_start_segment(struct history *history, const struct buffer *opening,
					     uint64_t start);
MUST_USE struct error *history_add(struct history *history, const void *records, size_t size);
MUST_USE struct error *history_end_round(struct history *history);
MUST_USE struct error *history_end_segment(struct history *history);

void history_keep_copier(struct history *history, struct copier *copier);

/* Keeps the window that ends at `until`, as far as the limit allows. 0 stands for the present. */
void history_await(struct history *history, uint64_t until);

/* Lists the finished segments, which for `is_over` is all. They stay as they are until history_unpin(). */
MUST_USE struct error *history_pin(struct history *history, bool is_over, history_segments *segments,
				   uint64_t *complete_since);
void history_unpin(struct history *history);

void history_free(struct history *history);
