#include "timeline/wait_reach.h"

enum {
	/* Waiting for a quarter of the time is having time to spare. */
	REACH_FACTOR = 4,
	/* A process that ends within so much of its own time may just have been killed by the waiter. */
	MAX_TIME_TO_DIE = 200000,
	MAX_STRETCHES_SEEN = 256
};

static uint64_t reach_back(uint64_t time, const struct stretch *wait)
{
	return time - min_u64(stretch_length(wait), time / REACH_FACTOR) * REACH_FACTOR;
}

static bool is_exclusive(const struct wakers *wakers, const struct thread_life *life,
			 const struct stretch *wait)
{
	return wait->flags & STRETCH_EXCLUSIVE || wait->wait_kind == WAIT_GIL ||
	       wakers_cause(wakers, life, wait)->is_for_gil;
}

static bool has_finished_job(const struct thread_life *child, const struct stretch *wait)
{
	return thread_life_time_in(child, THREAD_RUNNING, wait->start, wait->end) +
		       thread_life_time_in(child, THREAD_BLOCKED, wait->start, wait->end) >
	       MAX_TIME_TO_DIE;
}

/* The earliest time from `limit` up to `time` at which the thread was made or woken; or `time`. */
static uint64_t start_of_work(const struct wakers *wakers, const struct thread_life *life, uint64_t limit,
			      uint64_t time)
{
	const struct stretch *stretch = thread_life_stretch_at(life, time);

	if (life->was_born && thread_life_start(life) >= limit)
		return min_u64(thread_life_start(life), time);
	for (int i = 0; stretch && stretch > life->stretches.items && i < MAX_STRETCHES_SEEN; i++) {
		if ((--stretch)->end < limit)
			break;
		time = wakers_waker(wakers, life, stretch) ? stretch->end : time;
	}
	return time;
}

struct wait_reach wait_reach_of(const struct wakers *wakers, const struct thread_life *life,
				const struct stretch *wait)
{
	const struct thread_life *waker = wakers_waker(wakers, life, wait);
	bool is_exit = wakers_cause(wakers, life, wait)->is_exit;
	uint64_t start = wait->start, limit = reach_back(wait->end, wait);

	if (is_exclusive(wakers, life, wait))
		return (struct wait_reach){ start };
	if (is_exit && waker->pid != life->pid && has_finished_job(waker, wait)) {
		const struct thread_life *main = thread_states_find(wakers->states, waker->pid, wait->end);

		return (struct wait_reach){ min_u64(thread_life_start(main ?: waker), start) };
	}
	/* Each earlier wait for the same thread that is within reach takes it further. */
	for (const struct stretch *before = wait; before > life->stretches.items &&
						  wait - before < MAX_STRETCHES_SEEN &&
						  before[-1].end > limit;) {
		if (wakers_waker(wakers, life, --before) != waker)
			continue;
		if (is_exclusive(wakers, life, before))
			return (struct wait_reach){ wait->start };
		start = before->end;
		limit = reach_back(limit, before);
	}

	/* Runtimes build their locks from conditions, and a holder that sleeps without the lock is idle. */
	bool may_be_lock = !is_exit && (wait->wait_kind == WAIT_LOCK ||
					(wait->wait_kind == WAIT_UNKNOWN && waker->pid == life->pid));

	return (struct wait_reach){ start < wait->start ? start : start_of_work(wakers, waker, limit, start),
				    may_be_lock ? wait->start : 0 };
}
