/*
 * The thread that each wait was for. The recording has that where one thread woke another. Two more cases are
 * told from the times, since the kernel reports no wake-up for them:
 *
 *  - An exit, which ends a wait for a child, for a thread, or for the last writer of a pipe; see
 * timeline/exits.h.
 *  - A wait for Python's GIL, which times out and is taken up again.
 */
#pragma once

#include "timeline/states.h"

struct wait_cause {
	uint32_t life_plus_one : 30; /* 0 if the wait was for no recorded thread */
	uint32_t is_exit : 1; /* that life's end was what ended the wait */
	uint32_t is_for_gil : 1; /* the wait timed out while that thread held the GIL */
};

struct wakers {
	const struct thread_states *states;
	u64_vector first_causes; /* by life */
	VECTOR(struct wait_cause) causes; /* one for each stretch */
};

/* `wakers` starts zeroed, and is to be freed also after an error. The states must not change any more. */
MUST_USE struct error *wakers_find(struct wakers *wakers, const struct thread_states *states);

/* `stretch` is one of the life's own. */
static inline struct wait_cause *wakers_cause(const struct wakers *wakers, const struct thread_life *life,
					      const struct stretch *stretch)
{
	return &wakers->causes.items[wakers->first_causes.items[life - wakers->states->lives.items] +
				     (stretch - life->stretches.items)];
}

/* NULL for a stretch that is no wait, and for a wait that a timer, a device or a stranger ended. */
static inline const struct thread_life *
wakers_waker(const struct wakers *wakers, const struct thread_life *life, const struct stretch *stretch)
{
	uint32_t number = wakers_cause(wakers, life, stretch)->life_plus_one;

	return number ? &wakers->states->lives.items[number - 1] : NULL;
}

/* Whether the life's next stretch is more of the same wait. */
static inline bool wait_goes_on(const struct thread_life *life, const struct stretch *stretch)
{
	return stretch->state == THREAD_BLOCKED && stretch->flags & STRETCH_CONTINUES &&
	       stretch < vector_last(&life->stretches) && stretch[1].state == THREAD_BLOCKED;
}

void wakers_free(struct wakers *wakers);

/* The last step of wakers_find(), in gil_waits.c. */
MUST_USE struct error *wakers_find_gil_holders_(struct wakers *wakers);
