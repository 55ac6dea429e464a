/* Makes the poller's findings into chunks, and holds them until the drain's thread takes them. */
#pragma once

#include <pthread.h>

#include "base/notes.h"
#include "format/jit_chunk.h"
#include "record/jit/digest.h"
#include "record/jit/follower.h"

struct jit_queue {
	/* The two threads share these. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buffer ready;
	bool closed;

	/* These belong to the poller until it has ended. */
	VECTOR(struct followed_source) sources;
	clockid_t clock;
	jit_digests *digests; /* NULL if files are stored whole */
	bool is_flushing; /* in this round of polls */
	struct clock_point_chunk first_point;
	uint64_t last_point_time;
	struct jit_codec codec;
	struct buffer made;
	struct arena paths;
	struct notes notes;
};

/* Takes a zeroed queue. */
void jit_queue_start(struct jit_queue *queue, clockid_t clock);

/* These four wait while the queue is full. */
MUST_USE struct error *jit_queue_add_process(struct jit_queue *queue, struct jit_process_chunk process);

/* Gives `source` its number. */
MUST_USE struct error *jit_queue_add_source(struct jit_queue *queue, struct jit_source_chunk *source,
					    const char *path);
MUST_USE struct error *jit_queue_add_piece(struct jit_queue *queue, struct jit_piece_chunk piece,
					   const struct buffer *plain);

/* Relates the clocks, unless that was done a moment ago. */
MUST_USE struct error *jit_queue_add_clock_point(struct jit_queue *queue);

void jit_queue_end_source(struct jit_queue *queue, size_t number, bool stored_whole);

/* Says that nothing more will be added. */
void jit_queue_close(struct jit_queue *queue);

/*
 * Appends the records that are ready. With `wait`, first waits until there are some or the queue is closed.
 */
bool jit_queue_take(struct jit_queue *queue, bool wait, struct buffer *records);

void jit_queue_free(struct jit_queue *queue);
