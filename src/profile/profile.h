/*
 * Weighted stacks with labels, as plain data:
 *
 *	(event, thread, labels, stack) -> weight
 *
 * engine/collector.h makes a profile from a recording, and profile/builder.h from anything else. The order of
 * the entries means nothing, and the same key may have several entries.
 */
#pragma once

#include "profile/dictionary.h"
#include "profile/filter.h"

/* The start of an entry's key, which its frames follow. Has no padding. */
struct profile_context {
	uint32_t event;
	uint32_t host;
	uint32_t comm; /* or NO_ID */
	/* -1 where threads are not kept apart; but the tid is kept where there is no comm */
	int32_t pid, tid;
	uint32_t labels; /* in the dictionary's `label_sets`, if the profile has labels */
	uint16_t stack_end; /* enum unwind_end */
	uint16_t mode; /* of the sample, where a frame filter may have dropped the sampled frame; else 0 */
};

/* `period` is in the unit of the event. */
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
	/* the sampled one, then its callers; for a branch, its source and its target */
	const uint32_t *frames;
	uint32_t depth; /* at least 1 */
	struct weight weight;
};

struct profile_sample {
	uint64_t time; /* 0 where the recording has none */
	uint64_t period;
	uint32_t entry;
	union {
		/* As collected without `slices`: the number of its record among the recording's samples. */
		uint32_t number;
		/* Otherwise, and in a sum: how many samples profile/slices.h has made it stand for, or 0. */
		uint32_t merged;
	};
};

typedef VECTOR(struct profile_sample) profile_samples;

struct profile {
	struct dictionary *dictionary; /* must outlive the profile */
	struct label_list labels;
	bool counts_branches; /* and not samples */
	VECTOR(struct profile_entry) entries;
	profile_samples samples; /* if asked for; in no order */
	VECTOR(struct access_figures) figures; /* by entry, in a profile of accesses; else empty */
	u64_vector plain_periods; /* by entry, after profile/latency.h has changed the weights; else empty */
	bool wants_slicing; /* some of its samples may be merged, and a sum merges the rest */
	VECTOR(struct weight) totals; /* by event */
	VECTOR(struct arena) arenas; /* hold the entries' keys, unless those are borrowed */
};

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return profile->dictionary->frames.items[id];
}

/* PERF_RECORD_MISC_KERNEL, _USER and so on: where the samples were taken. */
static inline uint16_t profile_entry_mode(const struct profile *profile, const struct profile_entry *entry)
{
	return entry->context->mode ?: profile_frame(profile, entry->frames[0])->key.mode;
}

static inline uint32_t profile_frame_count(const struct profile *profile)
{
	return profile->dictionary->frames.count;
}

static inline const struct event *profile_event(const struct profile *profile, uint32_t index)
{
	return profile->dictionary->events.items[index];
}

static inline uint32_t profile_event_count(const struct profile *profile)
{
	return profile->totals.count;
}

/* NULL if the recording does not give the name; see task_name(). */
static inline const char *profile_comm(const struct profile *profile, uint32_t comm)
{
	return comm == NO_ID ? NULL : interner_get(&profile->dictionary->comms, comm).bytes;
}

static inline const char *profile_host(const struct profile *profile, uint32_t host)
{
	return interner_get(&profile->dictionary->hosts, host).bytes;
}

static inline uint32_t profile_host_count(const struct profile *profile)
{
	return interner_count(&profile->dictionary->hosts);
}

/* One value for each of the profile's labels, of which there must be some. */
static inline const struct label_value *profile_labels(const struct profile *profile,
						       const struct profile_context *context)
{
	return interner_get(&profile->dictionary->label_sets, context->labels).bytes;
}

/* Whether a view should list the event: not if it is merged into another, or an idle dummy. */
static inline bool profile_shows_event(const struct profile *profile, const struct event *event)
{
	return !event->merged_into &&
	       (!event_is_dummy(event) ||
		(event->index < profile->totals.count && profile->totals.items[event->index].samples));
}

/* Whether --heap saw so little of the programs' memory that RESIDENT_GROWTH_EVENT says more. */
bool profile_growth_leads(const struct profile *profile);

/* The event that a view opens on: the first that has samples, or 0; or that one, in place of the heap's. */
uint32_t profile_first_event(const struct profile *profile);

/*
 * From the start of the first listed sample to the end of the last, leaving out the entries for which
 * `numbers` has NO_ID. It is 0 to 0 where no sample has a time.
 */
struct span profile_time_span(const struct profile *profile, const uint32_t *numbers);

/* Empties `profile`, and readies it to borrow entries from `other`. */
MUST_USE struct error *profile_reset_like(struct profile *profile, const struct profile *other);

/* Adds an entry whose key the caller keeps alive. */
MUST_USE struct error *profile_borrow(struct profile *profile, const struct profile_entry *entry);

/* Leaves the profile zeroed. Suits CLEANUP. */
void profile_free(struct profile *profile);
