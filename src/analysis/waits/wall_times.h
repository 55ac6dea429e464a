/*
 * Joins a profile of --wall with the threads' states: over which time each sample lies, how much of it is on
 * the critical path, and which sample has the stack of a given wait.
 *
 * A listed sample has only its end and its period. Its window (format/wall.h) is found again by going back
 * through the stretches of its class, until they add up to the samples that end together.
 */
#pragma once

#include "analysis/stacks/time_series.h"
#include "engine/engine.h"
#include "timeline/critical_path.h"

/* The profile needs one of these. The second also names what is waited for. */
extern const struct label wall_class_label, wall_object_label;

/* What the samples of one entry have in common. */
struct wall_class {
	uint8_t state, wait_kind, flags, origin; /* as in struct wall_sample */
	const char *object; /* or NULL */
};

/* Zeroed for another event, and in a profile without either label. */
struct wall_class wall_class_of(const struct profile *profile, const struct profile_entry *entry);

struct sample_key {
	int32_t tid;
	uint32_t class;
	uint64_t time;
	size_t sample;
};

struct wall_times {
	const struct profile *profile;
	const struct thread_states *states;
	uint64_t start, end; /* of all windows */
	sample_windows windows; /* by listed sample; those of other events have no length */
	const struct wakers *wakers;
	const struct critical_path *path; /* the engine's, or else that of the default thread */
	struct critical_path own_path;
	VECTOR(struct sample_key) keys; /* in order */
};

/* NULL unless it is a recording of --wall. */
const struct event *wall_event_of(const struct engine *engine);

/*
 * The engine keeps states, and has made the profile, with threads, listed samples and a label from above.
 * Both must outlive `times`, which starts zeroed, and is to be freed also after an error.
 */
MUST_USE struct error *wall_times_build(struct wall_times *times, struct engine *engine,
					const struct profile *profile);

/* The entry with the stack of one of the life's waits. NO_ID if several could be, or none is. */
uint32_t wall_times_entry_of(const struct wall_times *times, const struct thread_life *life,
			     const struct stretch *wait);

void wall_times_free(struct wall_times *times);
