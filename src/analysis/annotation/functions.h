/*
 * The functions that have samples of their own, each with the offsets that were sampled. Two symbols of one
 * name, two compilations of a JIT function and two events are all kept apart. An interpreted function has
 * lines in place of offsets, and is listed even if only its callees have samples.
 */
#pragma once

#include "engine/recordings.h"
#include "query/where.h"

struct sampled_place {
	uint64_t offset; /* in the function */
	struct weight weight;
};

/* See analysis/annotation/interpreted.h. */
struct sampled_line {
	const char *file; /* or NULL */
	uint32_t number; /* or 0 */
	struct weight weight, total;
	const struct profile_entry *last_entry; /* that was counted */
};

struct sampled_function {
	const struct event *event;
	uint32_t event_number;
	const struct frame *frame; /* one in the function, for its name, object and JIT function */
	int32_t pid, tid; /* of a thread that ran it, or -1 */
	struct code_source source; /* whose frame that is */
	struct weight weight;
	double share; /* in percent of the event's period */
	VECTOR(struct sampled_place) places; /* by rising offset, which may repeat */

	/* Only if it is interpreted. */
	VECTOR(struct sampled_line) lines;
	struct weight total;
	double total_share;
	const struct profile_entry *last_entry; /* that was counted */
	bool was_interpreted, was_compiled; /* see analysis/annotation/source_listings.h */
};

/* By event, and in each the heaviest first. */
typedef VECTOR(struct sampled_function) sampled_functions;

/*
 * Takes the samples that `where` admits. The profile needs stacks only for interpreted functions; with
 * `threads`, calls out of JIT code get names. `functions` starts zeroed, and is to be freed also after an
 * error.
 */
MUST_USE struct error *sampled_functions_collect(const struct recordings *recordings,
						 const struct profile *profile, const struct where *where,
						 sampled_functions *functions);

/* Its last step: sets the shares, and sorts. */
void sampled_functions_rank(sampled_functions *functions, const struct profile *profile);

void sampled_functions_free(sampled_functions *functions);

static inline bool sampled_function_is_interpreted(const struct sampled_function *function)
{
	return function->lines.count;
}

/* An ELF address, or for JIT code and the kernel a runtime address. */
static inline uint64_t sampled_function_start(const struct sampled_function *function)
{
	return function->frame->key.jit ? function->frame->key.jit->range.start
					: function->frame->symbol_start;
}

/* In percent, by period; by samples where the periods are all zero. */
static inline double weight_percent(struct weight part, struct weight whole)
{
	return whole.period ? percentage(part.period, whole.period) : percentage(part.samples, whole.samples);
}

/* Orders the heavier first. */
static inline int weight_compare(struct weight a, struct weight b)
{
	return a.period != b.period ? COMPARE(b.period, a.period) : COMPARE(b.samples, a.samples);
}
