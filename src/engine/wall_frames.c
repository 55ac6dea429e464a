#include "engine/wall_frames.h"

#include "profile/frame.h"

enum {
	LENDER_DISTANCE = 1100000 /* the most nanoseconds between two samples at the default rate */
};

/* Near either end of a call, a preemption may have borrowed the stack of a sample outside the call. */
static bool read_wall(const struct worker *worker, const struct sample *sample, struct wall_sample *wall)
{
	if (!wall_sample_read(sample, wall))
		return false;
	if (!worker->within || !(wall->flags & STRETCH_PREEMPTED))
		return true;

	const struct call_span *span = call_spans_next(worker->within, sample->tid, sample->time - 1);

	if (!span || span->start + LENDER_DISTANCE > wall->start ||
	    span->end - sample->time < LENDER_DISTANCE)
		wall->origin = STACK_NONE;
	return true;
}

static uint32_t place_label(struct worker *worker, const struct wall_sample *wall)
{
	const struct object *labels = timeline_wall_labels(worker->timeline);
	bool is_in_doubt = worker->lacks_wakers && wall_may_wait_for_thread(wall->state, wall->wait_kind);

	if (!labels || (wall->origin != STACK_NONE && !wall->is_in_kernel && !is_in_doubt))
		return NO_ID;

	enum wall_label label = is_in_doubt			? WALL_LABEL_UNKNOWN_WAKER
				: wall->is_in_kernel		? WALL_LABEL_KERNEL
				: wall->state == THREAD_UNKNOWN ? WALL_LABEL_LOST
								: WALL_LABEL_NO_STACK;
	struct frame_key key = { labels, NULL, (uint64_t)label << 32, PERF_RECORD_MISC_USER,
				 .executable = true };

	return worker_intern(worker, &key);
}

uint32_t wall_place_label(struct worker *worker, const struct sample *sample)
{
	struct wall_sample wall;

	return read_wall(worker, sample, &wall) ? place_label(worker, &wall) : NO_ID;
}

void wall_add_label(struct worker *worker, const struct sample *sample, struct stack *stack)
{
	struct wall_sample wall;
	uint32_t frame = read_wall(worker, sample, &wall) ? place_label(worker, &wall) : NO_ID;

	if (frame == NO_ID)
		return;
	if (wall.origin == STACK_NONE) {
		stack->depth = 0;
		stack->end = UNWIND_COMPLETE;
	}
	stack->is_unchecked = false;
	stack_insert(stack, 0, sample->ip, frame);
}
