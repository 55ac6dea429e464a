/*
 * Holds records between the thread that drains the ring buffers and the one that unwinds.
 *
 *	drain ─ open ─ [sealed] ─ [sealed] ─ unwinder
 *
 * Records gather in queue chunks. The chunks of one or more whole passes over the ring buffers are sealed
 * together. Whatever happened before a sample is in some ring buffer by then, so the next pass brings it at
 * the latest: sealed queue chunks are therefore "ready" once another pass has been sealed after them.
 */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "format/record.h"
#include "record/pumps.h"

enum {
	QUEUE_CHUNK_SIZE = PUMP_BLOCK_SIZE
};

struct queue_chunk {
	struct queue_chunk *next;
	size_t size;
	bool ends_round; /* set by the draining thread, on the last that it has open */
	struct buffer unwound; /* for the unwinder's use */
	uint8_t *bytes;
};

/* The oldest chunk comes first. */
struct chunk_list {
	struct queue_chunk *first, *last;
};

/* What was sealed since the last batch. All queue chunks of earlier batches are ready. */
struct queue_batch {
	struct chunk_list chunks;
	bool is_last; /* so these are ready too */
};

struct unwind_queue {
	size_t bound; /* in queue chunks */

	/* These belong to the draining thread. */
	struct chunk_list open;
	size_t open_count;
	bool is_overloaded;

	pthread_mutex_t lock;
	pthread_cond_t sealed_more, freed_more;
	struct chunk_list sealed;
	struct queue_chunk *spare;
	size_t in_use;
	bool has_sealed, is_closed, is_abandoned;
};

/* `bound` is in bytes. */
void unwind_queue_init(struct unwind_queue *queue, uint64_t bound);
void unwind_queue_free(struct unwind_queue *queue);

/*
 * The draining thread gets room for a record of `size` bytes at the end of the open chunks, or NULL without
 * memory. Past the bound this sets `is_overloaded`, and the caller is to keep less. It waits only at twice
 * the bound, which means that the output takes nothing.
 */
MUST_USE uint8_t *unwind_queue_append(struct unwind_queue *queue, size_t size);

/* Likewise takes over the records of a block, and leaves it other bytes. Returns false without memory. */
MUST_USE bool unwind_queue_adopt(struct unwind_queue *queue, struct pump_block *block);

/* Seals the open chunks after a whole pass. Returns false if the queue was abandoned. */
MUST_USE bool unwind_queue_seal(struct unwind_queue *queue);

/* Seals what is open, for the last time. */
void unwind_queue_close(struct unwind_queue *queue);

/* The unwinding thread waits here for the next seal. */
struct queue_batch unwind_queue_receive(struct unwind_queue *queue);

/* Takes back the queue chunks, and leaves the list empty. */
void unwind_queue_recycle(struct unwind_queue *queue, struct chunk_list *chunks);

/* Says that nothing more will be received. */
void unwind_queue_abandon(struct unwind_queue *queue);
