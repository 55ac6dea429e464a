/*
 * One thread's state while it places addresses. A worker numbers the frames that it meets in a table of its
 * own, so that it takes no lock; the engine merges the tables between batches.
 */
#pragma once

#include "engine/binaries.h"
#include "engine/deferred.h"
#include "engine/frame_pointers.h"
#include "timeline/timeline.h"
#include "unwind/unwind.h"

enum {
	PLACE_CACHE_BITS = 15,
	TASK_CACHE_SIZE = 64,
	PLACE_IS_RETURN = 1 /* in a context */
};

struct cached_place {
	uint64_t address;
	struct lifetime valid;
	uint32_t context; /* see place_context() */
	uint32_t frame;
};

struct cached_task {
	int32_t pid, tid;
	struct task_state state;
};

/* Samples whose bytes do not hold their event's fields. */
struct damage {
	uint64_t count;
	uint64_t first_position, first_origin;
	const char *first_file;
};

struct native_frame {
	uint64_t address, stack_pointer; /* the second is 0 if it is not known */
	uint32_t frame;
};

typedef VECTOR(struct native_frame) native_frames;

struct worker {
	const struct metadata *metadata;
	const struct timeline *timeline;
	const struct deferred *deferred;
	const struct binaries *binaries;
	const struct live *live; /* NULL unless the processes are being recorded just now */
	bool mends; /* stacks; see engine/frame_pointers.h and engine/skid.h */
	const call_spans *within; /* those of --within, or NULL */
	bool lacks_wakers; /* on a critical path, which marks the waits that it could not follow */

	struct interner keys; /* struct frame_key, by the worker's own number for the frame */
	VECTOR(struct frame *) frames; /* by the same number, as far as they are merged */
	u32_vector frame_ids; /* their ids, which lie closer together here */
	bool failed; /* memory ran out, and frame numbers since then mean nothing */
	struct lifetime placed; /* for which all places hold that were asked for since the caller set it */
	uint32_t generation; /* how often the places were forgotten */
	struct damage damage;
	struct direct_call_cache calls;
	struct frame_pointer_cache frame_pointers;
	struct {
		native_frames natives; /* scratch space */
		VECTOR(uint8_t) uses; /* an enum frame_use for each frame */
	} managed;
	VECTOR(uint8_t) allocators; /* for each frame; see engine/allocator_frames.c */
	struct unwinder *unwinder; /* NULL until it is needed */
	VECTOR(bool) is_code; /* for each frame that the unwinder may have met: whether it is executable */
	uint8_t *block_bytes; /* NULL until it is needed; for a block that is read from the file */

	struct cached_task tasks[TASK_CACHE_SIZE];
	_Alignas(64) struct cached_place places[1 << PLACE_CACHE_BITS]; /* none spans two cache lines */
};

/* A process at a moment, in one CPU mode: all that an address needs to be placed. */
struct viewpoint {
	const struct space *space; /* or NULL */
	uint64_t moment;
	uint8_t mode;
};

static inline struct viewpoint worker_viewpoint(const struct worker *worker, const struct task_state *task,
						uint8_t mode, uint64_t moment)
{
	return (struct viewpoint){ timeline_space(worker->timeline, task, mode), moment, mode };
}

/* Lasts until the next call. */
static inline const struct task_state *worker_task(struct worker *worker, int32_t pid, int32_t tid,
						   uint64_t moment)
{
	struct cached_task *cached = &worker->tasks[(uint32_t)tid % TASK_CACHE_SIZE];

	if (UNLIKELY(cached->tid != tid || cached->pid != pid ||
		     !lifetime_holds(cached->state.valid, moment)))
		*cached = (struct cached_task){ pid, tid, timeline_task(worker->timeline, pid, tid, moment) };
	return &cached->state;
}

static inline uint32_t place_context(struct viewpoint from, bool is_return)
{
	return (from.space ? from.space->id + 1 : 0) << 4 | from.mode << 1 | is_return;
}

/* The worker's number for a frame. Without memory it sets `failed`, and returns NO_ID. */
static inline uint32_t worker_intern(struct worker *worker, const struct frame_key *key)
{
	uint32_t frame = interner_add(&worker->keys, key, sizeof(*key));

	worker->failed |= frame == NO_ID;
	return frame;
}

void worker_fill_place(struct worker *worker, const struct viewpoint *from, struct runtime_address at,
		       bool is_return, struct cached_place *place);

static inline struct cached_place *worker_place_slot(struct worker *worker, uint32_t context,
						     struct runtime_address at)
{
	return &worker->places[((at.value + ((uint64_t)context << 28)) * 0x9e3779b97f4a7c15) >>
			       (64 - PLACE_CACHE_BITS)];
}

/* worker_place() for a loop that keeps the viewpoint's moment and context in registers. */
static inline uint32_t worker_place_in_context(struct worker *worker, const struct viewpoint *from,
					       uint64_t moment, uint32_t context, struct runtime_address at)
{
	struct cached_place *place = worker_place_slot(worker, context, at);

	if (UNLIKELY(place->address != at.value || place->context != context ||
		     !lifetime_holds(place->valid, moment)))
		worker_fill_place(worker, from, at, context & PLACE_IS_RETURN, place);
	worker->placed.from = max_u64(worker->placed.from, place->valid.from);
	worker->placed.until = min_u64(worker->placed.until, place->valid.until);
	return place->frame;
}

/* The worker's number for the frame at an address. Sets `failed` without memory. */
static inline uint32_t worker_place(struct worker *worker, const struct viewpoint *from,
				    struct runtime_address at, bool is_return)
{
	return worker_place_in_context(worker, from, from->moment, place_context(*from, is_return), at);
}

/* For an address that comes without a mode, as a branch's ends and a data address do. */
uint32_t worker_place_in_any_mode(struct worker *worker, const struct task_state *task, uint64_t moment,
				  struct runtime_address at);

static inline const struct frame_key *worker_frame_key(const struct worker *worker, uint32_t frame)
{
	return interner_get(&worker->keys, frame).bytes;
}

/* After the timeline has changed. */
void worker_forget_places(struct worker *worker);

/* Returns NULL without memory. The caller sets what it works on. */
MUST_USE struct worker *worker_create(void);

/* Accepts NULL. */
void worker_destroy(struct worker *worker);
