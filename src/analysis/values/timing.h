/* What the returns of a function's calls add to its values: durations, and what sets the slow calls apart. */
#pragma once

#include "analysis/values/histogram.h"
#include "format/wall.h"
#include "timeline/calls.h"

struct value_function;
struct value_parameter;

/* A value, or a range of them, that is commoner among the slow calls than chance would make it. */
struct value_contrast {
	const struct value_parameter *parameter;
	const struct value_count *value; /* NULL for a range */
	uint64_t bound; /* of a range, which includes it */
	bool is_upper_bound;
	uint64_t slow, slow_total, rest, rest_total;
};

/* Function names, innermost first. */
typedef VECTOR(const char *) name_stack;

struct slow_call {
	const struct call *call;
	struct value_function *values; /* of this one call */
	name_stack stack; /* from the function outwards */
};

/* A part of the slow calls' elapsed time. */
struct time_share {
	uint64_t time;
	enum thread_state state;
	enum wait_kind wait_kind;
	name_stack stack; /* up to the function */
};

/* Zeroed, it is empty. With a threshold, all but `rest` and `unpaired` is about the calls above it. */
struct value_timing {
	u64_vector durations; /* in order, once it is finished */
	uint64_t unpaired;
	uint32_t function; /* as in struct call */

	struct value_function *rest; /* the faster calls; or NULL */
	VECTOR(struct value_contrast) contrasts; /* the most telling first */
	VECTOR(struct slow_call) slowest; /* the slowest first */
	VECTOR(struct time_share) shares; /* the largest first */
	uint64_t shared_time;
};

/* The least duration that so many percent of the calls did not exceed. There must be some. */
static inline uint64_t value_timing_percentile(const struct value_timing *timing, unsigned percent)
{
	return timing->durations.items[max_u64((timing->durations.count * percent + 99) / 100, 1) - 1];
}

struct duration_bucket {
	uint64_t low, high, count;
};

/* Returns the power-of-two bucket of the duration at `*index`, and moves that past the bucket. */
struct duration_bucket value_timing_bucket(const struct value_timing *timing, size_t *index);

/* For a function whose histograms, and those of its `rest`, are finished. */
MUST_USE struct error *value_timing_finish(struct value_function *function, size_t max_listed);

void value_timing_free(struct value_timing *timing);
