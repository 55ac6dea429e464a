/* How many bytes of the heap were live over time, from the blocks that --heap tracked. */
#pragma once

#include "analysis/stacks/time_series.h"
#include "timeline/heap.h"

enum {
	LIVE_BYTES_MAX_POINTS = 2000
};

struct live_bytes {
	uint32_t slots_per_point;
	u64_vector most; /* within each point's slots */
	uint64_t peak, peak_time; /* within those */
};

/* From the first allocation to the last end of a block. */
struct span live_bytes_span(const struct heap_blocks *blocks);

/* Only the processes count that have a series in `times`. `result` starts zeroed; the caller frees `most`. */
MUST_USE struct error *live_bytes_build(struct live_bytes *result, const struct heap_blocks *blocks,
					const struct time_series *times);
