/* The states of a thread, as the markers of its track in the Firefox Profiler. */
#pragma once

#include "analysis/waits/segments.h"
#include "profile/task_names.h"
#include "view/export/firefox_tables.h"

struct firefox_states {
	const struct task_names *names;
	uint64_t start; /* of the profile */
	struct segments segments;
	VECTOR(struct marker) markers;
	uint64_t coarsest_grain; /* so far */
};

/* Adds the track's table `markers`, with the states of `thread`; or empty, if that is NULL. */
MUST_USE struct error *firefox_put_states(struct firefox_states *states, struct firefox_tables *tables,
					  const struct profile_context *thread);

void firefox_states_free(struct firefox_states *states);
