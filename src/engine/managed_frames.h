/*
 * Single frames of a sample that has managed ones: placing them, and telling the dispatch frames around them.
 */
#pragma once

#include "engine/worker.h"
#include "format/managed.h"

/* What a native frame is to the managed frames around it. */
enum frame_use {
	USE_UNDECIDED,
	USE_PLAIN,
	USE_INTERPRETER, /* a named function in an interpreter's binary that does work of its own */
	USE_NAMELESS, /* in an interpreter's binary, and without a symbol */
	USE_LOOP,
	USE_DISPATCH
};

/* Sets `*frame` to the worker's number for a MANAGED_FUNCTION word. False if the recording lacks the
 * function. */
MUST_USE bool managed_place_function(struct worker *worker, uint64_t word, uint32_t *frame);

/*
 * Generated code that a walk saw may have been replaced since, unless another walk vouches for it. This
 * returns the frame without such a name.
 */
uint32_t managed_doubt_frame(struct worker *worker, uint32_t frame);

uint32_t managed_place_sampled_(struct worker *worker, const struct sample *sample, uint32_t frame);

/* The worker's number for the frame that the sample is in. */
static inline uint32_t worker_place_sampled(struct worker *worker, const struct viewpoint *from,
					    const struct sample *sample)
{
	uint32_t frame = worker_place(worker, from, RUNTIME_ADDRESS(sample->ip), false);

	return UNLIKELY(sample->managed.count || event_is_wall(sample->event))
		       ? managed_place_sampled_(worker, sample, frame)
		       : frame;
}

static inline bool managed_is_function(const struct frame_key *key)
{
	return key->object && key->object->kind == OBJECT_MANAGED;
}

MUST_USE struct error *managed_use_of(struct worker *worker, uint32_t frame, enum frame_use *use);
