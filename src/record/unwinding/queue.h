/*
 * Holds records between the thread that drains the rings and the one that unwinds.
 *
 *	drain ─ open ─ [sealed] ─ [sealed] ─ unwinder
 *
 * Records gather in parcels. The parcels of one or more whole passes over the rings are sealed together.
 * Whatever happened before a sample is in some ring by then, so the next pass brings it at the latest: sealed
 * parcels are therefore "ripe" once another pass has been sealed after them.
 */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "format/record.h"

enum {
	PARCEL_SIZE = 256 << 10
};

struct parcel {
	struct parcel *next;
	size_t size;
	bool ends_round; /* set by the draining thread, on the last that it has open */
	struct buffer unwound; /* for the unwinder's use */
	uint64_t words[PARCEL_SIZE / sizeof(uint64_t)];
};

/* Oldest first. */
struct parcel_list {
	struct parcel *first, *last;
};

/* What was sealed since the last delivery. All parcels of earlier deliveries are ripe. */
struct delivery {
	struct parcel_list parcels;
	bool is_last; /* so these are ripe too */
};

struct unwind_queue {
	size_t bound; /* in parcels */

	/* The draining thread's own. */
	struct parcel_list open;
	size_t open_count;
	bool is_crowded;

	pthread_mutex_t lock;
	pthread_cond_t sealed_more, freed_more;
	struct parcel_list sealed;
	struct parcel *spare;
	size_t in_use;
	bool has_news, is_closed, is_abandoned;
};

/* `bound` is in bytes. */
void unwind_queue_init(struct unwind_queue *queue, uint64_t bound);
void unwind_queue_free(struct unwind_queue *queue);

/*
 * For the draining thread: room for a record of `size` bytes at the end of the open parcels, or NULL without
 * memory. Past the bound it sets `is_crowded`, and the caller is to keep less. It waits only at twice the
 * bound, which means that the output takes nothing.
 */
MUST_USE uint8_t *unwind_queue_append(struct unwind_queue *queue, size_t size);

/* After a whole pass. Returns false if the queue was abandoned. */
MUST_USE bool unwind_queue_seal(struct unwind_queue *queue);

/* Seals what is open, for the last time. */
void unwind_queue_close(struct unwind_queue *queue);

/* For the unwinding thread. Waits for the next seal. */
struct delivery unwind_queue_receive(struct unwind_queue *queue);

/* Takes back the parcels, and leaves the list empty. */
void unwind_queue_recycle(struct unwind_queue *queue, struct parcel_list *parcels);

/* Says that nothing more will be received. */
void unwind_queue_abandon(struct unwind_queue *queue);
