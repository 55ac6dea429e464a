/*
 * Cuts a sample of wall-time down to what --time, --within and the critical path admit, and into pieces where
 * a label changes within its window. The period is spread evenly over the stretches that the sample stands
 * for (format/wall.h), so that the pieces of adjoining cuts add up exactly.
 */
#pragma once

#include "profile/filter.h"
#include "profile/label.h"
#include "timeline/calls.h"
#include "timeline/critical_path.h"

struct wall_cuts {
	const struct thread_states *states;
	const spans *times; /* in order and apart; none stands for all */
	const struct critical_path *path; /* or NULL */
	const struct wakers *wakers; /* or NULL */
	uint64_t quantum; /* or 0 */
	enum wait_cut waits;
	const call_spans *within; /* or NULL */
};

struct wall_piece {
	uint64_t start, end, period;
	/* Only where waits are cut apart, and the sample is of a wait. The piece's first wait. */
	const struct stretch *wait;
	const struct thread_life *waker; /* or NULL */
};

typedef VECTOR(struct wall_piece) wall_pieces;

/* Leaves the sample what `times`, `within` and `path` admit. Returns false if that is nothing. */
bool wall_clip(struct sample *sample, const struct wall_cuts *cuts);

/* Refills `pieces` from a sample that has not been clipped. */
MUST_USE struct error *wall_cut(const struct sample *sample, const struct wall_cuts *cuts,
				wall_pieces *pieces);
