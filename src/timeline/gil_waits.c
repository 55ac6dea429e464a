/*
 * A thread that wants Python's GIL waits for 5 ms, asks the holder to let go, and waits again. A timer ends
 * the long wait, so it has no waker. The holder shows itself at the hand-over: it wakes the waiter, or it
 * blocks. If it does neither, since the waiter has taken its CPU, it is the one that showed itself later.
 *
 *	waiter   ---- blocked, times out ---- runs - blocked - runs ----------
 *	holder   ---- runs -------------------------------- ^ blocked --------
 */
#include "base/sort.h"
#include "timeline/wakers.h"

enum {
	AT_ONCE = 300000, /* of running time */
	TIMEOUT_TOLERANCE = 10, /* as a divisor */
	MAX_YIELDS_TRIED = 256,
	MAX_STRETCHES_SEEN = 256
};

/* A thread began a wait that is for the GIL, or was too short to tell. */
struct yield {
	uint64_t time;
	const struct thread_life *life;
};

typedef VECTOR(struct yield) yield_list;

static bool may_be_for_gil(const struct stretch *stretch)
{
	return stretch->state == THREAD_BLOCKED &&
	       (stretch->wait_kind == WAIT_GIL || stretch->wait_kind == WAIT_UNKNOWN);
}

/* How long during `wait` the thread can have held the GIL. A holder may block, as for a page. */
static uint64_t time_as_holder(const struct thread_life *life, const struct stretch *wait)
{
	const struct stretch *at =
		thread_life_stretch_at(life, max_u64(wait->start, thread_life_start(life)));
	uint64_t sum = 0;

	for (int i = 0; at && at <= vector_last(&life->stretches) && at->start < wait->end; at++, i++) {
		if (i == MAX_STRETCHES_SEEN)
			return sum + wait->end - at->start;
		sum += may_be_for_gil(at) ? 0 : min_u64(at->end, wait->end) - max_u64(at->start, wait->start);
	}
	return sum;
}

static uint64_t time_awake(const struct thread_life *life, const struct stretch *wait)
{
	return thread_life_time_in(life, THREAD_RUNNING, wait->start, wait->end) +
	       thread_life_time_in(life, THREAD_RUNNABLE, wait->start, wait->end);
}

/* A thread that computes without the GIL does not block at a hand-over, so it is never chosen. */
static const struct thread_life *find_yielder(const yield_list *yields, const struct thread_life *life,
					      const struct stretch *wait)
{
	const struct thread_life *found = NULL;
	size_t first = vector_count_up_to(yields, wait->start);
	uint64_t most = 0;

	for (size_t i = first; i < min_u64(yields->count, first + MAX_YIELDS_TRIED); i++) {
		const struct yield *yield = &yields->items[i];

		if (yield->time > saturating_add(wait->end, stretch_length(wait)))
			break;
		if (yield->life == life || yield->life == found || yield->life->pid != life->pid)
			continue;

		uint64_t time = time_awake(yield->life, wait);

		found = time > most ? yield->life : found;
		most = max_u64(most, time);
	}
	return found;
}

static bool is_as_long(const struct stretch *wait, uint64_t timeout)
{
	uint64_t length = stretch_length(wait);

	return timeout && max_u64(length, timeout) - min_u64(length, timeout) <= timeout / TIMEOUT_TOLERANCE;
}

/*
 * The length by which a timeout for the GIL is known if its stack was not read; 0 if other waits have it too.
 */
static uint64_t find_timeout(const struct wakers *wakers, const struct thread_life *life)
{
	uint64_t timeout = 0, votes = 0;

	/* The majority decides. */
	vector_for_each(wait, &life->stretches) {
		if (!wakers->states->has_wakers || wait->wait_kind != WAIT_GIL || wait->waker ||
		    !stretch_length(wait))
			continue;
		timeout = votes ? timeout : stretch_length(wait);
		votes = is_as_long(wait, timeout) ? votes + 1 : votes - 1;
	}
	vector_for_each(wait, &life->stretches)
		if (wait->state == THREAD_BLOCKED && !may_be_for_gil(wait) && !wait->waker &&
		    is_as_long(wait, timeout))
			return 0;
	return timeout;
}

/* It goes back in time, since a holder that is slow to let go makes the waiter time out again and again. */
static void find_holders(struct wakers *wakers, const yield_list *yields, const struct thread_life *life)
{
	const struct thread_life *holder = NULL, *later_holder = NULL;
	uint64_t ran = 0, timeout = find_timeout(wakers, life);

	for (size_t i = life->stretches.count; i--;) {
		const struct stretch *stretch = &life->stretches.items[i];
		const struct thread_life *waker = wakers_waker(wakers, life, stretch);

		if (stretch->state == THREAD_RUNNABLE)
			continue;
		if (stretch->state == THREAD_RUNNING) {
			ran += stretch_length(stretch);
			holder = ran <= AT_ONCE ? holder : NULL;
			continue;
		}
		ran = 0;
		if (waker || !may_be_for_gil(stretch) ||
		    (stretch->wait_kind != WAIT_GIL && !is_as_long(stretch, timeout))) {
			holder = waker && may_be_for_gil(stretch) && waker->pid == life->pid ? waker : NULL;
			continue;
		}
		if (!holder || time_as_holder(holder, stretch) < stretch_length(stretch) / 2)
			holder = find_yielder(yields, life, stretch);
		if (!holder && later_holder && time_awake(later_holder, stretch) == stretch_length(stretch))
			holder = later_holder;
		later_holder = holder ?: later_holder;
		if (holder)
			*wakers_cause(wakers, life, stretch) =
				(struct wait_cause){ holder - wakers->states->lives.items + 1,
						     .is_for_gil = true };
	}
}

static bool waits_for_gil(const struct thread_life *life)
{
	vector_for_each(stretch, &life->stretches)
		if (stretch->wait_kind == WAIT_GIL)
			return true;
	return false;
}

static struct error *list_yields(const struct thread_states *states, struct interner *pids,
				 yield_list *yields)
{
	vector_for_each(life, &states->lives)
		TRY_ALLOC(!waits_for_gil(life) || interner_add(pids, &life->pid, sizeof(life->pid)) != NO_ID);
	vector_for_each(life, &states->lives) {
		if (interner_find(pids, &life->pid, sizeof(life->pid)) == NO_ID)
			continue;
		vector_for_each(stretch, &life->stretches)
			TRY_ALLOC(!may_be_for_gil(stretch) ||
				  vector_push(yields, (struct yield){ stretch->start, life }));
	}
	TRY_ALLOC(vector_sort_by_key(yields));
	return NULL;
}

struct error *wakers_find_gil_holders_(struct wakers *wakers)
{
	CLEANUP(vector_cleanup) yield_list yields = { 0 };
	CLEANUP(interner_free) struct interner pids = { 0 };

	TRY(list_yields(wakers->states, &pids, &yields));
	vector_for_each(life, &wakers->states->lives)
		if (interner_find(&pids, &life->pid, sizeof(life->pid)) != NO_ID)
			find_holders(wakers, &yields, life);
	return NULL;
}
