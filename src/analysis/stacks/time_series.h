/*
 * When each thread was in each stack. Time is cut into slots of a round length, and the samples of one
 * thread and stack in one slot become one cell, so a long recording costs less than a cell a sample.
 */
#pragma once

#include "profile/profile.h"

struct time_cell {
	uint32_t slot, samples;
	uint64_t period;
};

struct series {
	uint32_t event, host;
	int32_t pid, tid;
	uint32_t stack;
	struct weight weight;
	size_t first_cell, cell_count; /* by rising slot */
};

struct time_series {
	uint64_t start, duration; /* from the first sample to the last, in nanoseconds */
	uint64_t slot_length;
	uint32_t slot_count;
	VECTOR(struct series) series; /* by event, host, process, thread and stack */
	VECTOR(struct time_cell) cells;
};

/*
 * `stacks` has a number for each of the profile's entries, or NO_ID to leave it out. The profile must list
 * its samples. `result` starts zeroed, and is to be freed also after an error.
 */
MUST_USE struct error *time_series_build(struct time_series *result, const struct profile *profile,
					 const uint32_t *stacks);

void time_series_free(struct time_series *result);
