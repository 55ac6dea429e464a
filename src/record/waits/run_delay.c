/*
 * No record tells when a timer, a device or an unrecorded process woke a thread, and without privilege none
 * tells of any wake-up. But the kernel adds up how long each thread has waited for a CPU. What that sum has
 * grown by, less the preemptions, was spent at the ends of the waits in between.
 *
 * The sum is right in total, but a thread that exits before the poller looks again loses its last delays.
 */
#include "record/waits/life.h"

enum {
	FAR_SHORTER = 4 /* times */
};

/* How far a stretch can grow into the wait before it. */
static uint64_t room_before(const struct stretch *runnable, uint64_t written)
{
	if (!(runnable->flags & STRETCH_LACKS_DELAY))
		return 0;
	return runnable->start - min_u64(max_u64(runnable[-1].start, written + 1), runnable->start);
}

static void grow(struct stretch *runnable, uint64_t time)
{
	runnable->start -= time;
	runnable[-1].end -= time;
}

static uint64_t room_above(const struct stretch *first, const struct stretch *end, uint64_t level,
			   uint64_t written)
{
	uint64_t sum = 0;

	for (; first < end; first++)
		sum += max_u64(room_before(first, written), level) - level;
	return sum;
}

/*
 * A delay is what makes a wait look long, and most of it comes at once. So the longest wait gets all of it,
 * unless that leaves it far shorter than the others. Else the longest ones are cut down to one level.
 */
static void share_out(struct stretch *first, const struct stretch *end, uint64_t delay, uint64_t written)
{
	struct stretch *longest = NULL;
	uint64_t high = 0, shortest = UINT64_MAX, low = 0;

	for (struct stretch *stretch = first; stretch < end; stretch++) {
		uint64_t room = room_before(stretch, written);

		shortest = room ? min_u64(shortest, room) : shortest;
		longest = room > high ? stretch : longest;
		high = max_u64(high, room);
	}
	if (!longest)
		return;
	if (high > delay && high - delay >= shortest / FAR_SHORTER) {
		grow(longest, delay);
		return;
	}
	while (low + 1 < high) {
		uint64_t level = low + (high - low) / 2;

		*(room_above(first, end, level, written) > delay ? &low : &high) = level;
	}
	for (struct stretch *stretch = first; stretch < end; stretch++)
		if (room_before(stretch, written) > high)
			grow(stretch, room_before(stretch, written) - high);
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
