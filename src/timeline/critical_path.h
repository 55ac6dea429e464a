/*
 * What one thread's progress depended on: for each instant, the thread at the far end of its chain of waits.
 *
 *	make   runs - waits --------------------------- runs
 *	cc            runs - waits for the disk - runs
 *	path   make - cc ------------------------------ make
 *
 * The walk goes back in time. At a wait it crosses over to the waker (timeline/wakers.h), and stays there at
 * least until the wait began. timeline/wait_reach.h says when it stays longer. At a birth it goes to the
 * parent. At lost records it drops the chain, and starts anew from the first thread.
 */
#pragma once

#include "timeline/wakers.h"

struct path_span {
	uint64_t start, end; /* `end` is the first instant after it */
	const struct thread_life *life;
};

struct critical_path {
	const struct thread_life *life; /* whose path it is */
	uint64_t start, end;
	uint64_t unknown; /* how much of it lies in lost records */
	VECTOR(struct path_span) spans; /* in order of time, and without gaps from `start` to `end` */
	VECTOR(struct path_span) by_life; /* the same, with those of each life together */
};

/*
 * The main thread of the recorded command, or of the first process; NULL if there are no lives. If that has
 * not ended and only stands by, as the master of a server does, it is the thread that has run most.
 */
const struct thread_life *critical_path_default_thread(const struct wakers *wakers);

/*
 * Finds the path of as much of the life as lies from `from` up to `to`. `path` starts zeroed, and is to be
 * freed also after an error.
 */
MUST_USE struct error *critical_path_find(struct critical_path *path, const struct wakers *wakers,
					  const struct thread_life *life, uint64_t from, uint64_t to);

/* The life's first span that ends after `time`, or NULL. `life` may be NULL. */
const struct path_span *critical_path_next(const struct critical_path *path, const struct thread_life *life,
					   uint64_t time);

/* Suits CLEANUP. */
static inline void critical_path_free(struct critical_path *path)
{
	vector_free(&path->spans);
	vector_free(&path->by_life);
}
