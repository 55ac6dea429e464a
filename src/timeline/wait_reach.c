#include "timeline/wait_reach.h"

enum {
	/* Waiting for a quarter of the time is having time to spare. */
	REACH_FACTOR = 4,
	/* Less is enough where the waits repeat as those of a stage do. Those for a lock vary. */
	STEADY_REACH_FACTOR = 32,
	/* A thread that goes on for this part of its life, and so many sleeps, was not just told to stop. */
	JOB_DIVISOR = 16,
	MIN_SLEEPS_OF_JOB = 3,
	/* A process that ends within so much of its own time may just have been killed by the waiter. */
	MAX_TIME_TO_DIE = 200000,
	MAX_STRETCHES_SEEN = 256
};

static uint64_t reach_back(uint64_t time, const struct stretch *wait, uint64_t factor)
{
	return time - min_u64(stretch_length(wait), time / factor) * factor;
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

/* Of threads that were started side by side, the one that is joined last may have been little longer. */
static bool has_worked_on(const struct thread_life *thread, const struct stretch *wait)
{
	uint64_t birth = thread_life_start(thread), lifetime = thread_life_end(thread) - birth;
	const struct stretch *then = thread_life_stretch_at(thread, wait->start);
	size_t sleeps = 0;

	if (!then || !thread->was_born || wait->wait_kind != WAIT_CHILD)
		return false;
	if (then->state == THREAD_BLOCKED && stretch_length(then) > lifetime / 2)
		return then->wait_kind == WAIT_SLEEP;
	if (stretch_length(wait) < lifetime / JOB_DIVISOR)
		return false;
	while (then < vector_last(&thread->stretches))
		sleeps += (++then)->wait_kind == WAIT_SLEEP;

	uint64_t ran = thread_life_time_in(thread, THREAD_RUNNING, wait->start, wait->end);

	return sleeps >= MIN_SLEEPS_OF_JOB ||
	       (ran > stretch_length(wait) / REACH_FACTOR &&
		ran > thread_life_time_in(thread, THREAD_RUNNING, birth, wait->end) / JOB_DIVISOR);
}

/* A server that many threads ask is busy without the waiter, so a wait for a socket is never a stage's. */
static bool is_steady(const struct stretch *a, const struct stretch *b)
{
	uint64_t longer = max_u64(stretch_length(a), stretch_length(b));
	uint64_t shorter = min_u64(stretch_length(a), stretch_length(b));

	if (a->wait_kind == WAIT_PIPE && b->wait_kind == WAIT_PIPE)
		return true;
	return a->wait_kind == WAIT_LOCK && b->wait_kind == WAIT_LOCK && longer - shorter <= longer / 3;
}

/*
 * Each earlier wait for the same thread that is within reach takes it further, and lowers `*limit`. Returns
 * the earliest of them, or `wait`; NULL if they are for a lock with one holder.
 */
static const struct stretch *first_of_series(const struct wakers *wakers, const struct thread_life *life,
					     const struct stretch *wait, uint64_t *limit)
{
	const struct thread_life *waker = wakers_waker(wakers, life, wait);
	const struct stretch *first = wait;

	for (const struct stretch *before = wait;
	     before > life->stretches.items && wait - before < MAX_STRETCHES_SEEN;) {
		if ((--before)->end <= min_u64(*limit, reach_back(first->end, first, STEADY_REACH_FACTOR)))
			break;
		if (wakers_waker(wakers, life, before) != waker)
			continue;
		/* A condition has a mutex beside it. But a wait that was not read may itself be for that. */
		if (is_exclusive(wakers, life, before)) {
			if (wait->wait_kind == WAIT_UNKNOWN)
				return NULL;
		} else if (before->end > *limit || is_steady(before, first)) {
			*limit = reach_back(min_u64(*limit, before->end), before, REACH_FACTOR);
			first = before;
		}
	}
	return first;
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
	uint64_t start = wait->start, limit = reach_back(wait->end, wait, REACH_FACTOR);

	if (is_exclusive(wakers, life, wait))
		return (struct wait_reach){ start };
	if (is_exit && waker->pid != life->pid && has_finished_job(waker, wait)) {
		const struct thread_life *main = thread_states_find(wakers->states, waker->pid, wait->end);

		return (struct wait_reach){ min_u64(thread_life_start(main ?: waker), start) };
	}
	if (is_exit && waker->pid == life->pid && has_worked_on(waker, wait))
		return (struct wait_reach){ thread_life_start(waker) };

	const struct stretch *first = first_of_series(wakers, life, wait, &limit);

	if (!first)
		return (struct wait_reach){ start };

	/* Runtimes build their locks from conditions, and a holder that sleeps without the lock is idle. */
	bool may_be_lock = !is_exit && (wait->wait_kind == WAIT_LOCK ||
					(wait->wait_kind == WAIT_UNKNOWN && waker->pid == life->pid));

	return (struct wait_reach){ first < wait ? first->end : start_of_work(wakers, waker, limit, start),
				    may_be_lock ? wait->start : 0 };
}
