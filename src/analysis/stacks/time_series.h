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

/* The time over which a sample is spread, up to its own. */
struct sample_window {
	uint64_t start;
	uint64_t on_path; /* how much of its period lies on the critical path */
};

typedef VECTOR(struct sample_window) sample_windows;

struct series {
	uint32_t event, host;
	int32_t pid, tid;
	uint32_t stack;
	struct weight weight;
	size_t first_cell, cell_count; /* by rising slot */
};

struct time_series {
	struct span least; /* the caller may set a time that is to be covered too */
	uint64_t start, duration; /* from the first sample to the last, in nanoseconds */
	uint64_t slot_length;
	uint32_t slot_count;
	VECTOR(struct series) series; /* by event, host, process, thread and stack */
	VECTOR(struct time_cell) cells;
	sample_windows windows; /* by cell, if the samples have them */
};

/*
 * `stacks` has a number for each of the profile's entries, or NO_ID to leave it out. The profile must list
 * its samples, and `windows` is NULL or has one for each. `result` starts zeroed, and is to be freed also
 * after an error.
 */
MUST_USE struct error *time_series_build(struct time_series *result, const struct profile *profile,
					 const uint32_t *stacks, const struct sample_window *windows);

/* Those that are in use. */
size_t time_series_cell_count(const struct time_series *result);

void time_series_free(struct time_series *result);
