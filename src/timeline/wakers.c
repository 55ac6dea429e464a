#include "timeline/wakers.h"

#include "timeline/exits.h"

/* A packet is the only thing that a thread can send by way of a soft interrupt. */
static bool is_by_chance(const struct stretch *wait)
{
	return wait->flags & STRETCH_WOKEN_IN_SOFTIRQ && wait->wait_kind != WAIT_NETWORK &&
	       wait->wait_kind != WAIT_POLL && wait->wait_kind != WAIT_UNKNOWN;
}

static struct wait_cause cause_of(const struct wakers *wakers, const struct exits *exits,
				  const struct thread_life *life, const struct stretch *wait)
{
	const struct thread_states *states = wakers->states;
	const struct thread_life *waker = NULL;
	bool is_exit = !wait->waker;

	if (wait_goes_on(life, wait))
		return *wakers_cause(wakers, life, wait + 1);
	if (wait->waker && !is_by_chance(wait))
		waker = thread_states_find(states, wait->waker, wait->end);
	else if (!wait->waker && wait < vector_last(&life->stretches) && wait[1].state != THREAD_UNKNOWN)
		waker = exits_find_cause(exits, life, wait);
	is_exit |= waker && wait_is_for_exit_of(waker, life, wait);
	if (!waker || waker == life || (!is_exit && thread_life_end(waker) < wait->end))
		return (struct wait_cause){ 0 };
	return (struct wait_cause){ waker - states->lives.items + 1, is_exit };
}

struct error *wakers_find(struct wakers *wakers, const struct thread_states *states)
{
	CLEANUP(exits_free) struct exits exits = { 0 };
	size_t count = 0;

	wakers->states = states;
	vector_for_each(life, &states->lives) {
		TRY_ALLOC(vector_push(&wakers->first_causes, count));
		count += life->stretches.count;
	}
	TRY_ALLOC(vector_resize(&wakers->causes, count));
	TRY(exits_list(&exits, states));
	vector_for_each(life, &states->lives) {
		for (size_t i = life->stretches.count; i--;) {
			const struct stretch *stretch = &life->stretches.items[i];

			if (stretch->state == THREAD_BLOCKED)
				*wakers_cause(wakers, life, stretch) =
					cause_of(wakers, &exits, life, stretch);
		}
	}
	return wakers_find_gil_holders_(wakers);
}

void wakers_free(struct wakers *wakers)
{
	vector_free(&wakers->first_causes);
	vector_free(&wakers->causes);
}
