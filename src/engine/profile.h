/*
 * All the samples of a recording, added up by distinct stack. Workers take blocks in any order, so the
 * order of the entries means nothing, and the same stack may have an entry from each worker.
 */
#pragma once

#include "engine/engine.h"

/* What an entry keeps apart. The less, the fewer entries. */
struct profile_options {
	bool stacks; /* otherwise only the sampled frame */
	bool branches; /* instead of samples count their branches, each as the two frames "from" and "to" */
	bool threads, cpus;
	bool samples; /* also list each sample with its time */
	bool samples_beside_waits; /* the same, if the recording has waits and a hardware event */
	uint32_t max_depth; /* or 0 */

	/* If set, it is given each sample in place of the profile. `number` is that of the worker. */
	struct error *(*divert)(void *context, unsigned number, const struct block_walk *walk,
				const struct sample *sample);
	/* May be NULL. Until this is called, what the diverted samples point to stays valid. */
	struct error *(*end_block)(void *context, unsigned worker);
	void *divert_context;
};

/* The start of an entry's key, which its frames follow. */
struct profile_context {
	uint32_t event;
	uint32_t comm; /* for timeline_comm() */
	int32_t pid, tid; /* -1 unless `threads`; but the tid is kept where there is no comm */
	int32_t cpu; /* -1 unless `cpus` */
	uint32_t host; /* for engine_host() */
	uint16_t branch_cycles;
	uint8_t branch_prediction; /* 'Y' if mispredicted, 'N' if predicted, else 0 */
	uint8_t stack_end; /* enum unwind_end */
};

struct weight {
	uint64_t samples, period;
};

static inline void weight_add(struct weight *sum, struct weight weight)
{
	sum->samples += weight.samples;
	sum->period += weight.period;
}

static inline struct weight weight_less(struct weight whole, struct weight part)
{
	return (struct weight){ whole.samples - part.samples, whole.period - part.period };
}

struct profile_entry {
	const struct profile_context *context;
	const uint32_t *frames; /* for engine_frame(); the sampled one, then its callers */
	uint32_t depth;
	struct weight weight;
};

struct profile_sample {
	uint64_t time; /* 0 where the recording has none */
	uint64_t period;
	uint32_t entry;
};

typedef VECTOR(struct profile_sample) profile_samples;

struct profile {
	VECTOR(struct profile_entry) entries;
	profile_samples samples; /* if asked for; in no order */
	VECTOR(struct weight) totals; /* by event */
	uint32_t max_depth; /* as in the options */
	VECTOR(struct profile_part *) parts; /* which own the entries' keys */
};

/* Runs the engine to the end of the recording. `profile` starts zeroed, and is to be freed also after an
 * error. */
MUST_USE struct error *profile_collect(struct engine *engine, const struct profile_options *options,
				       struct profile *profile);

/*
 * The two steps of profile_collect(), for a driver that reads the batches itself. The first may be repeated.
 */
MUST_USE struct error *profile_add_batch(struct engine *engine, const struct profile_options *options,
					 struct profile *profile);
MUST_USE struct error *profile_finish(struct engine *engine, struct profile *profile);

/*
 * From the start of the first listed sample to the end of the last, leaving out the entries for which
 * `numbers` has NO_ID. It is 0 to 0 where no sample has a time.
 */
struct span profile_time_span(const struct engine *engine, const struct profile *profile,
			      const uint32_t *numbers);

/* Whether a view should list the event: not if it is merged into another, or an idle dummy. */
static inline bool profile_shows_event(const struct profile *profile, const struct event *event)
{
	return !event->merged_into &&
	       (!event_is_dummy(event) ||
		(event->index < profile->totals.count && profile->totals.items[event->index].samples));
}

void profile_free(struct profile *profile);
