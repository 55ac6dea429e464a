/*
 * A thread that wants Python's GIL waits for 5 ms, asks the holder to let go, and waits again. A timer ends
 * the long wait, and only the short one after it has a waker. What tells that from a sleep is the hand-over:
 * right after the timeout, a thread of the same process stops running.
 *
 *	waiter   ---- blocked, times out ---- runs - blocked - runs ----------
 *	holder   ---- runs -------------------------------- ^ blocked --------
 */
#include "image/sort.h"
#include "timeline/wakers.h"

enum {
	AT_ONCE = 300000, /* of running time */
	MAX_STRETCHES_AT_ONCE = 16,
	MAX_YIELDS_TRIED = 64
};

/* A thread began to wait for a lock, and another of its process ended that wait. */
struct yield {
	uint64_t time;
	const struct thread_life *life, *waker;
};

typedef VECTOR(struct yield) yield_list;

/* What follows the stretch at hand. */
struct retries {
	const struct thread_life *holder; /* or NULL */
	uint64_t handed_over, ran;
	uint64_t timeout; /* the length of the next wait, if that timed out too */
};

static const struct thread_life *lock_waker(const struct wakers *wakers, const struct thread_life *life,
					    const struct stretch *wait)
{
	const struct thread_life *waker = wait->waker ? wakers_waker(wakers, life, wait) : NULL;

	return waker && waker->pid == life->pid &&
			       (wait->wait_kind == WAIT_LOCK || wait->wait_kind == WAIT_UNKNOWN)
		       ? waker
		       : NULL;
}

static bool timed_out(const struct thread_life *life, const struct stretch *wait)
{
	return wait->state == THREAD_BLOCKED && wait->wait_kind == WAIT_LOCK && !wait->waker &&
	       !wait_goes_on(life, wait);
}

static bool are_alike(uint64_t a, uint64_t b)
{
	return max_u64(a, b) - min_u64(a, b) <= min_u64(a, b) / 2;
}

/*
 * The time until which the thread goes on from `time`, if it blocks at once; else the end of that "at once".
 */
static uint64_t run_briefly(const struct thread_life *life, uint64_t time, bool *blocks)
{
	const struct stretch *stretch = thread_life_stretch_at(life, time);
	uint64_t left = AT_ONCE;

	*blocks = false;
	for (int i = 0; stretch && i < MAX_STRETCHES_AT_ONCE && stretch <= vector_last(&life->stretches);
	     i++, time = stretch++->end) {
		*blocks = stretch->state == THREAD_BLOCKED;
		if (*blocks || stretch->state == THREAD_UNKNOWN)
			break;
		if (stretch->state == THREAD_RUNNING && stretch->end - time > left)
			return time + left;
		left -= stretch->state == THREAD_RUNNING ? stretch->end - time : 0;
	}
	return time;
}

/* The holder may let go so quickly that the waiter need not block again. */
static const struct thread_life *find_yielder(const yield_list *yields, const struct thread_life *life,
					      const struct stretch *wait)
{
	bool blocks;
	uint64_t until = run_briefly(life, wait->end, &blocks);
	size_t first = vector_count_up_to(yields, wait->end);

	for (size_t i = first; i < min_u64(yields->count, first + MAX_YIELDS_TRIED); i++) {
		const struct yield *yield = &yields->items[i];

		if (yield->time <= until && yield->waker == life &&
		    thread_life_time_in(yield->life, THREAD_BLOCKED, wait->start, wait->end) <
			    stretch_length(wait) / 2)
			return yield->life;
	}
	return NULL;
}

static bool follows_like_timeout(const struct thread_life *life, const struct stretch *wait)
{
	uint64_t ran = 0;

	for (const struct stretch *before = wait; before > life->stretches.items && ran <= AT_ONCE;) {
		if ((--before)->state == THREAD_BLOCKED || before->state == THREAD_UNKNOWN)
			return timed_out(life, before) &&
			       are_alike(stretch_length(before), stretch_length(wait));
		ran += before->state == THREAD_RUNNING ? stretch_length(before) : 0;
	}
	return false;
}

/* A holder that is slow to let go makes the waiter time out again and again. */
static bool is_retried(const struct retries *next, const struct thread_life *life, const struct stretch *wait)
{
	if (!next->holder || next->ran > AT_ONCE)
		return false;
	if (next->timeout)
		return are_alike(stretch_length(wait), next->timeout);
	return thread_life_time_in(next->holder, THREAD_RUNNING, wait->end, next->handed_over) <= AT_ONCE ||
	       follows_like_timeout(life, wait);
}

static void take_other(const struct wakers *wakers, struct retries *next, const struct thread_life *life,
		       const struct stretch *stretch)
{
	const struct thread_life *waker = lock_waker(wakers, life, stretch);
	bool blocks = false;

	if (waker)
		run_briefly(waker, stretch->end, &blocks);
	if (blocks)
		*next = (struct retries){ waker, stretch->end };
	else if (stretch->state == THREAD_UNKNOWN)
		next->holder = NULL;
	else if (stretch->state != THREAD_RUNNABLE)
		next->ran += stretch_length(stretch);
}

static void mark_retries(struct wakers *wakers, const yield_list *yields, const struct thread_life *life)
{
	struct retries next = { 0 };
	size_t timeouts = 0, retried = 0;

	for (size_t i = life->stretches.count; i--;) {
		const struct stretch *wait = &life->stretches.items[i];

		if (!timed_out(life, wait)) {
			take_other(wakers, &next, life, wait);
			continue;
		}
		next = (struct retries){ is_retried(&next, life, wait) ? next.holder
								       : find_yielder(yields, life, wait),
					 .timeout = stretch_length(wait) };
		timeouts++;
		retried += next.holder != NULL;
		if (next.holder)
			*wakers_cause(wakers, life, wait) =
				(struct wait_cause){ next.holder - wakers->states->lives.items + 1,
						     .is_retried = true };
	}
	/* A thread that uses timeouts as its clock meets a hand-over now and then by chance. */
	vector_for_each(stretch, &life->stretches)
		if (3 * retried < timeouts && wakers_cause(wakers, life, stretch)->is_retried)
			*wakers_cause(wakers, life, stretch) = (struct wait_cause){ 0 };
}

struct error *wakers_find_retries_(struct wakers *wakers)
{
	CLEANUP(vector_cleanup) yield_list yields = { 0 };

	vector_for_each(life, &wakers->states->lives) {
		vector_for_each(wait, &life->stretches) {
			const struct thread_life *waker = lock_waker(wakers, life, wait);

			TRY_ALLOC(!waker || vector_push(&yields, (struct yield){ wait->start, life, waker }));
		}
	}
	TRY_ALLOC(vector_sort_by_key(&yields));
	vector_for_each(life, &wakers->states->lives)
		mark_retries(wakers, &yields, life);
	return NULL;
}
