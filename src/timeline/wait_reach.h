/*
 * How far back a waker is to blame. While a thread waits, its waker surely holds it up. Before that both went
 * on side by side, and only one of them mattered.
 *
 * It was the waker if the waiter needs what that makes: the slow stage of a pipeline, or the compiler that
 * make started long ago. It was the waiter if the two merely met: at a mutex, or when a busy thread is told
 * to stop and is then joined. So the path stays with the waker only where the waiter had much time to spare.
 */
#pragma once

#include "timeline/wakers.h"

struct wait_reach {
	uint64_t start; /* at most that of the wait */
	uint64_t idle_before; /* a wait of the waker's for no thread ends the reach, if it is over by this
				 time */
};

/* The wait must have a waker. */
struct wait_reach wait_reach_of(const struct wakers *wakers, const struct thread_life *life,
				const struct stretch *wait);
