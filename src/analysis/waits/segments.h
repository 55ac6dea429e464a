/*
 * The threads' states in a bounded number of segments, for a picture. Each life may have the same number. One
 * that has more stretches gets a grain: what is at least that long stays as it is, and the rest is blended
 * into segments that keep only their time in each state. So no time is lost, nor any long wait.
 */
#pragma once

#include "analysis/waits/wall_times.h"

struct segment {
	uint64_t start, end;
	uint64_t times[2][THREAD_STATE_COUNT]; /* off the critical path, and on it */
	const struct stretch *stretch; /* of which it is a part; NULL if it is blended */
};

struct segments {
	const struct wall_times *times;
	bool shows_path; /* else all time counts as off it */
	size_t max_count; /* for each life */

	/* Of the life that was cut last. */
	VECTOR(struct segment) all; /* in order and without gaps, within the time of the samples */
	uint64_t grain; /* 0 if nothing is blended */
};

/* Shares out `budget` segments among the lives, each of which gets a few in any case. */
void segments_share(struct segments *segments, size_t budget);

MUST_USE struct error *segments_cut(struct segments *segments, const struct thread_life *life);

/* Suits CLEANUP. */
static inline void segments_free(struct segments *segments)
{
	vector_free(&segments->all);
}
