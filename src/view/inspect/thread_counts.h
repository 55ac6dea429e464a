/*
 * What each event counted in each thread, in the layout of `perf report -T`. `record -s` gives a thread
 * a READ record for each event and CPU, and these are their sums.
 */
#pragma once

#include "base/buffer.h"
#include "format/metadata.h"

struct thread_count_row {
	int32_t pid, tid;
	u64_vector values; /* by event */
};

/* Zeroed, it is empty and ready. */
struct thread_counts {
	MAP(struct thread_count_row) rows; /* by pid and tid */
};

/* Takes any record. */
MUST_USE struct error *thread_counts_add(struct thread_counts *counts, const struct metadata *metadata,
					 const struct record *record);

void thread_counts_print(struct buffer *out, const struct thread_counts *counts,
			 const struct metadata *metadata);

void thread_counts_free(struct thread_counts *counts);
