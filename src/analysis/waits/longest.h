/* The longest single waits that the filters admit, each with its stack and its waker. */
#pragma once

#include "analysis/stacks/admitted.h"

struct single_wait {
	uint64_t start, end; /* of all of it */
	uint64_t duration; /* of the part that --time and the critical path admit */
	const struct profile_entry *entry; /* has its thread and its labels */
	bool has_stack; /* otherwise the entry's stack, kind and object are those of another wait */
};

struct longest_waits {
	const struct admitted *admitted;
	VECTOR(struct single_wait) waits; /* longest first */
};

/* What the profile must be collected with, besides stacks and threads. */
struct column_list longest_waits_columns(void);

/* `longest` starts zeroed, and is to be freed also after an error. `admitted` must outlive it. */
MUST_USE struct error *longest_waits_find(struct longest_waits *longest, const struct admitted *admitted,
					  size_t max_count);

/* For one of longest_waits_columns(). */
struct cell longest_waits_cell(const struct longest_waits *longest, const struct profile_entry *entry,
			       const struct column *column);

/* Suits CLEANUP. */
static inline void longest_waits_free(struct longest_waits *longest)
{
	vector_free(&longest->waits);
}
