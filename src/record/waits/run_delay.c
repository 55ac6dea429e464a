/*
 * No record tells when a timer, a device or an unrecorded process woke a thread, and without privilege none
 * tells of any wake-up. But the kernel adds up how long each thread has waited for a CPU. What that sum has
 * grown by, less the preemptions, was spent at the ends of the waits in between.
 */
#include "record/waits/life.h"

/* How far the runnable stretch can grow into the wait before it. */
static uint64_t room_before(const struct stretch *runnable, uint64_t written)
{
	return runnable->start - min_u64(max_u64(runnable[-1].start, written + 1), runnable->start);
}

static void grow(struct stretch *runnable, uint64_t time)
{
	runnable->start -= time;
	runnable[-1].end -= time;
}

/* Each wait gets an equal part. What a short one has no room for goes to the others, by their room. */
static void share_out(struct stretch *first, const struct stretch *end, uint64_t delay, uint64_t written)
{
	uint64_t count = 0, room = 0;

	for (const struct stretch *stretch = first; stretch < end; stretch++)
		count += !!(stretch->flags & STRETCH_LACKS_DELAY);
	if (!count)
		return;

	uint64_t part = delay / count;

	for (struct stretch *stretch = first; stretch < end; stretch++) {
		if (!(stretch->flags & STRETCH_LACKS_DELAY))
			continue;

		uint64_t taken = min_u64(part, room_before(stretch, written));

		grow(stretch, taken);
		delay -= taken;
		room += room_before(stretch, written);
	}
	for (struct stretch *stretch = first; stretch < end && room; stretch++)
		if (stretch->flags & STRETCH_LACKS_DELAY)
			grow(stretch, (uint64_t)((unsigned __int128)min_u64(delay, room) *
						 room_before(stretch, written) / room));
}

/* A thread that changes CPUs while it is runnable has a part of that time added early. */
void life_take_run_delay(struct life *life, const struct mark *mark, uint64_t written)
{
	struct stretch *end = vector_last(&life->stretches), *first = end;

	if (end->state == THREAD_RUNNABLE || end->state == THREAD_UNKNOWN)
		return;
	while (first - 1 > life->stretches.items && first[-1].end >= life->delay_time)
		first--;
	if (life->delay_time && mark->value > life->delay + life->explained)
		share_out(first, end, mark->value - life->delay - life->explained, written);
	for (; first < end; first++)
		first->flags &= ~STRETCH_LACKS_DELAY;
	life->delay = mark->value;
	life->delay_time = mark->time;
	life->explained = 0;
}
