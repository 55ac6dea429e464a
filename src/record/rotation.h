/* --switch-output: when a file is due to be closed, the name that it then gets, and which old ones go. */
#pragma once

#include "base/vector.h"
#include "record/output.h"

struct rotation_plan {
	bool on_signal; /* SIGUSR2 */
	uint64_t size, period; /* in bytes and nanoseconds, or 0 */
	uint64_t max_files; /* or 0 */
	bool stamps_names; /* also without any of the above */
	void (*announce)(const char *path); /* of each file but the last; may be NULL */
};

/* The struct starts out zeroed. */
struct rotation {
	const struct rotation_plan *plan;
	bool takes_signal;
	uint64_t next_time; /* on CLOCK_MONOTONIC */
	uint64_t last_stamp;
	VECTOR(char *) paths; /* of the finished files that are left, oldest first */
};

static inline bool rotation_switches(const struct rotation_plan *plan)
{
	return plan->on_signal || plan->size || plan->period;
}

/* Comes after signals_catch(), and before any other thread starts. A window always takes the signal. */
void rotation_start(struct rotation *rotation, const struct rotation_plan *plan, bool has_window);

bool rotation_is_due(struct rotation *rotation, uint64_t file_size);

/* Gives a finished file its name, with the time, and removes the one that is then too many. */
MUST_USE struct error *rotation_retire(struct rotation *rotation, struct output *output);

void rotation_free(struct rotation *rotation);
