/* The visitor that adds up samples by distinct key, and so makes a profile. */
#pragma once

#include "engine/visit.h"
#include "profile/profile.h"

/* What the entries keep apart, and what the frames say. The less, the faster. */
struct collect_options {
	bool stacks; /* otherwise only the sampled frame */
	bool branches; /* instead of samples count their branches, each as the two frames "from" and "to" */
	bool threads;
	struct label_list labels;
	bool samples; /* also list each sample with its time */
	bool samples_beside_waits; /* the same, if the recording has waits and a hardware event */
	/* Where they are many, listed samples are merged and lose their identity; see profile/slices.h. */
	bool slices;
	bool lines, inlines, without_names;
	uint32_t max_depth; /* or 0 */
	uint64_t time_quantum; /* or 0. A wait is cut into a sample for each such stretch that it touches */
	bool raw_trace; /* see struct label_input */
	uint32_t recording; /* for the labels: its place among those that are added up */
	bool among_several; /* so its labels must join those of other recordings */
};

static inline void collector_set_detail(struct engine *engine, const struct collect_options *options)
{
	engine_set_detail(engine,
			  options->without_names ? DETAIL_NONE
			  : options->lines	 ? DETAIL_LINES
						 : DETAIL_SYMBOLS,
			  options->inlines);
}

bool collector_lists_samples(const struct collect_options *options, const struct metadata *metadata);

/* Empties `profile`, and gives it the engine's dictionary as it now stands. */
MUST_USE struct error *engine_start_profile(struct engine *engine, const struct collect_options *options,
					    struct profile *profile);

struct collector;

/* Also sets how far the engine names frames. The engine must outlive the collector and its profiles. */
MUST_USE struct error *collector_create(struct engine *engine, const struct collect_options *options,
					struct collector **collector);

/* Accepts a pointer to NULL. Suits CLEANUP. */
void collector_destroy(struct collector **collector);

struct visitor collector_visitor(struct collector *collector);

/*
 * After engine_end_visit(): moves what was added up into `profile`, and starts afresh. `profile` starts
 * zeroed, and is to be freed also after an error.
 */
MUST_USE struct error *collector_take(struct collector *collector, struct profile *profile);

/* Starts afresh. */
void collector_discard(struct collector *collector);

/* All the steps, with no other visitor. */
MUST_USE struct error *engine_collect(struct engine *engine, const struct collect_options *options,
				      struct profile *profile);
