/*
 * --frames: from a stack to the part of it that the engine's filter keeps.
 *
 * Each function that is kept gets a frame to itself, also where it is inlined, so whatever reads the result
 * charges the innermost one without knowing of the filter. A stack that keeps nothing becomes one frame in
 * brackets. Each distinct frame is judged once. One thread at a time, and not while workers run.
 */
#pragma once

#include "engine/program_names.h"
#include "engine/sequence.h"
#include "profile/profile.h"
#include "runtime/runtime.h"

/* What the filter keeps of one frame. */
struct frame_verdict {
	uint32_t first, count; /* in `kept` */
	bool is_judged;
};

/* What a frame is to its runtime. */
struct frame_role {
	bool is_known;
	uint8_t role; /* enum native_role */
};

/* Zeroed, it is ready. */
struct frame_filter {
	struct program_names programs;
	VECTOR(struct frame_verdict) verdicts[FRAMES_OWN + 1]; /* by enum kept_frames, and by frame */
	VECTOR(struct frame_role) roles; /* by frame */
	VECTOR(const struct frame *) kept;
	MAP(bool) own; /* by function, file and object, which many frames share */
	MAP(const struct frame *) parts; /* by frame and level of inlining */
	MAP(enum native_role) threads; /* by name */
	const struct frame *stand_ins[ROLE_COUNT];
};

typedef VECTOR(struct located) located_vector;

static inline bool engine_filters_frames(const struct engine *engine)
{
	return engine_filter(engine)->frames != FRAMES_ALL;
}

/*
 * Appends what `frames` keeps of a stack: at least one frame. FRAMES_ALL only gives each function its frame.
 * `comm` may be NULL.
 */
MUST_USE struct error *frame_filter_keep(struct engine *engine, enum kept_frames frames,
					 const struct located *stack, size_t depth, const char *comm,
					 located_vector *kept);

/* The same by the engine's filter. */
MUST_USE static inline struct error *frame_filter_stack(struct engine *engine, const struct located *stack,
							size_t depth, const char *comm, located_vector *kept)
{
	return frame_filter_keep(engine, engine_filter(engine)->frames, stack, depth, comm, kept);
}

/* Before the stacks of a profile are filtered, so that their order changes nothing. */
MUST_USE struct error *frame_filter_preview(struct engine *engine, const struct profile *profile);

/* Whether `frames` keeps the innermost function at a frame. */
MUST_USE struct error *frame_filter_keeps(struct engine *engine, enum kept_frames frames,
					  const struct frame *frame, bool *keeps);

/* ROLE_COLLECTOR or ROLE_COMPILER if the stack or its thread does that work, and else ROLE_OTHER. */
MUST_USE struct error *frame_filter_role(struct engine *engine, const struct located *stack, size_t depth,
					 const char *comm, enum native_role *role);

/* Whether the frame stands for a stack of which nothing was kept. */
static inline bool frame_is_stand_in(const struct frame *frame)
{
	return frame->kind == CODE_LABEL && !frame->key.object;
}

void frame_filter_free(struct frame_filter *filter);
