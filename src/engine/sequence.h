/*
 * The records of a recording in order of time, with their samples resolved, a window at a time. Records
 * with the same time keep the order of the file, and one without a time comes with the record before it.
 */
#pragma once

#include "base/parallel.h"
#include "engine/visit.h"

struct sequence_options {
	bool all_records; /* otherwise only samples */
	bool stacks;
	bool branches; /* resolve both ends of each branch */
	bool data; /* resolve the data address as if it were code, which gives its object */
	uint32_t max_depth; /* or 0 */
	/* Reads to the end, filters and counts nothing, and leaves the records for another pass. */
	bool is_preview;
	bool filters_frames; /* `frame` and `stack` are then what engine/frame_filter.h keeps, if it is on */
	/* With no more jobs than the engine has. If it is NULL, no thread outlasts a call. */
	struct thread_pool *pool;
	/*
	 * These see each sample before the sequence hands it out, and have ended with the last window. It is
	 * then left to them to count the samples of frames.
	 */
	const struct visitor *visitors;
	size_t visitor_count;
};

struct located {
	uint64_t address;
	union {
		const struct frame *frame;
		uint32_t number; /* only inside the sequence */
	};
};

/*
 * One record. Samples that are damaged or that the engine's filter does not admit are left out; the others
 * are sure to pass sample_decode(). Other records are not filtered.
 */
struct item {
	struct record record;
	const struct event *event; /* or NULL, but never for a sample */
	const struct block *block;
	uint32_t offset; /* in the block: for block_steps() and block_origin() */
	bool has_time;
	uint64_t time; /* without one, that of the record before it */
	uint64_t moment; /* for questions to the timeline */

	/* Samples only. */
	const char *comm; /* or NULL; see task_name() */
	const struct space *space; /* the process's, or NULL */
	const struct frame *frame; /* at the sampled address */
	const struct frame *data_frame; /* with `data`, if the event has addresses */
	const struct located *branches; /* with `branches`: from and to, for each in turn */
	const struct located *stack; /* with `stacks`: innermost first, as recorded or unwound */
	uint32_t depth;
	enum unwind_end stack_end;
};

/* All that it points to lasts until the next window; frames and names last as long as the engine. */
struct window {
	const struct item *items;
	size_t count;
};

struct sequence;

/* The engine must outlive the sequence. */
MUST_USE struct error *sequence_create(struct engine *engine, const struct sequence_options *options,
				       struct sequence **sequence);

/* Accepts NULL. */
void sequence_destroy(struct sequence *sequence);

/* An empty window marks the end. The timeline is frozen, and may be read from any thread, until the next
 * call. */
MUST_USE struct error *sequence_next(struct sequence *sequence, struct window *window);
