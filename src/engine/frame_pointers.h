/*
 * Checks a stack that the kernel took by frame pointers, and mends what it can.
 *
 * Code without a frame record leaves the frame pointer at the record of some caller. The kernel takes the
 * return address from that record, so the function that owns it is left out:
 *
 *	main ─ outer ─ leaf         is recorded as         leaf, main
 *
 * On aarch64 the link register still leads into `outer`. Elsewhere, the call that returns to `main` names
 * `outer`. If `outer` also has a call to `leaf`, the stack is whole again. Otherwise more may be missing, and
 * the stack is marked as UNWIND_NO_FRAME_POINTER.
 */
#pragma once

#include "engine/frame_record.h"
#include "format/metadata.h"

struct sample;
struct stack;
struct viewpoint;

/* What goes between a frame without a record and the next one. */
struct lost_caller {
	uint32_t frame; /* or NO_ID */
	bool is_all; /* nothing else is missing */
	bool is_beside_callee; /* in the callee's object, and otherwise in the next frame's */
	uint64_t distance; /* from the next frame; or if beside the callee, from the start of the object */
};

enum {
	RECENT_GAPS = 4096,
	PERF_LINK_REGISTER = 30 /* the bit of x30, in a mask of aarch64's registers */
};

struct recent_gap {
	uint32_t frames[2]; /* the one without a record, and the next */
	bool is_set, is_main_thread;
	struct lost_caller lost;
};

/* How many stacks were marked on account of an object's code. */
struct frameless_object {
	const struct object *object;
	uint64_t stacks;
};

typedef VECTOR(struct frameless_object) frameless_objects; /* by the object's id */
typedef VECTOR(uint8_t) frame_records; /* an enum frame_record, by frame */

/* Starts out zeroed. */
struct frame_pointer_cache {
	frameless_objects objects;
	frame_records records;
	uint32_t prepared_count; /* of frames */
	struct sound_range sound[SOUND_RANGES];
	struct recent_gap recent[RECENT_GAPS];
	MAP(struct lost_caller) lost; /* by struct gap */
};

static inline bool frame_pointers_have_link(const struct metadata *metadata, const struct event *event)
{
	return metadata->arch == ARCH_AARCH64 && event_samples(event, PERF_SAMPLE_REGS_USER) &&
	       (event->attr.sample_regs_user & (1ULL << PERF_LINK_REGISTER));
}

/* The first step, for a sample of such an event. */
MUST_USE struct error *frame_pointers_add_link(struct worker *worker, const struct sample *sample,
					       const struct viewpoint *user, struct stack *stack);

/* All that the second step needs to know of the samples that have a stack. */
struct chain_origin {
	const struct event *event;
	bool is_main_thread;
	uint64_t samples;
};

/* The stack must have a frame. No frame depends on its addresses, so samples with equal frames can share a
 * call. */
MUST_USE struct error *frame_pointers_mend(struct worker *worker, const struct chain_origin *origin,
					   struct stack *stack);

/* Looks at all new frames in the order of the code, where neighbours share one look at the tables. */
MUST_USE struct error *frame_pointers_prepare(struct worker *worker);

/* If true, mending would change nothing. The frames must be prepared, and there must be one. */
bool frame_pointers_are_sound(const struct worker *worker, const uint32_t *frames, uint32_t depth);

void frame_pointer_cache_free(struct frame_pointer_cache *cache);
