/*
 * Sideband records, which describe tasks and their mappings. The recorder decodes them here and nowhere else.
 */
#pragma once

#include "format/metadata.h"

enum sideband_kind {
	SIDEBAND_OTHER,
	SIDEBAND_FORK, /* a new process */
	SIDEBAND_NEW_THREAD,
	SIDEBAND_EXEC,
	SIDEBAND_RENAME,
	SIDEBAND_EXIT, /* of a main thread, which the other threads may outlive */
	SIDEBAND_THREAD_EXIT,
	SIDEBAND_MMAP,
	SIDEBAND_LOST
};

struct sideband {
	uint64_t time; /* 0 for what was there when the segment began */
	enum sideband_kind kind;
	bool is_synthesized; /* the fork or new thread stands for a task that was running already */
	int32_t pid, tid, parent_pid, parent_tid;
	const struct record *record; /* NULL in a queue */
	union {
		struct mmap_record mmap;
		struct lost_record lost;
	};
};

/* The result points into `record`. */
struct sideband sideband_decode(const struct metadata *metadata, const struct record *record);

/* Puts the sideband of one pass in order of time, since each ring buffer is in order only by itself. */
struct sideband_queue {
	VECTOR(struct sideband) list;
	struct arena paths;
};

MUST_USE struct error *sideband_queue_push(struct sideband_queue *queue, const struct sideband *sideband);

/* Visits the queued sideband from the oldest on, and empties the queue. */
MUST_USE struct error *sideband_queue_flush(struct sideband_queue *queue,
					    struct error *(*visit)(void *context, const struct sideband *),
					    void *context);

/* Removes the first `count`, for an owner that visits the list itself. */
MUST_USE struct error *sideband_queue_drop_first(struct sideband_queue *queue, size_t count);

void sideband_queue_free(struct sideband_queue *queue);
