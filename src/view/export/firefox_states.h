/* The states of a thread, as the markers of its track in the Firefox Profiler. */
#pragma once

#include "analysis/waits/segments.h"
#include "profile/task_names.h"
#include "view/json.h"

/* What the markers refer to in their track's tables. */
struct marker_track {
	int32_t pid, tid;
	void *context;
	uint32_t (*add_string)(void *context, const char *text);
	uint32_t (*stack_of)(void *context, uint32_t entry); /* NO_ID if the filters leave it out */
};

struct firefox_states {
	struct json *json;
	const struct task_names *names;
	uint64_t start; /* of the profile */
	struct segments segments;
	VECTOR(struct marker) markers;
	uint64_t coarsest_grain; /* so far */
};

/* Adds the track's table `markers`. */
MUST_USE struct error *firefox_put_states(struct firefox_states *states, const struct marker_track *track);

void firefox_states_free(struct firefox_states *states);
