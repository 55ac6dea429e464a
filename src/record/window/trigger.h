/* --trigger: asks for a window when a timed call has taken too long. */
#pragma once

#include "base/error.h"
#include "format/calls.h"
#include "record/breakpoints/breakpoints.h"

enum {
	MAX_TRIGGERS = BREAKPOINT_SLOTS - 1
};

/* Zeroed, there are none. The plan's `breakpoints` then points to `request`. */
struct trigger_plan {
	struct breakpoint_request request;
	char *names[MAX_TRIGGERS];
	uint64_t slower[MAX_TRIGGERS];
	uint64_t interval; /* the least time between two windows; 0 for one that starts at a window's and
			      grows */

	/* Either may be NULL. */
	void (*announce)(const char *name, const struct call *call);
	void (*warn)(const struct error *error);
};

void trigger_plan_free(struct trigger_plan *plan);
