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
	bool is_judged, has_role;
	uint8_t role; /* enum native_role */
};

/* Zeroed, it is ready. */
struct frame_filter {
	struct program_names programs;
	VECTOR(struct frame_verdict) verdicts; /* by frame */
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

/* Appends what is kept of a stack: at least one frame. `comm` may be NULL. */
MUST_USE struct error *frame_filter_stack(struct engine *engine, const struct located *stack, size_t depth,
					  const char *comm, located_vector *kept);

/*
 * Replaces each stack of the engine's profile by at most `max_depth` of the frames that are kept; 0 for all.
 */
MUST_USE struct error *frame_filter_profile(struct engine *engine, uint32_t max_depth,
					    struct profile *profile);

/* Whether the frame stands for a stack of which nothing was kept. */
static inline bool frame_is_stand_in(const struct frame *frame)
{
	return frame->kind == CODE_LABEL && !frame->key.object;
}

void frame_filter_free(struct frame_filter *filter);
