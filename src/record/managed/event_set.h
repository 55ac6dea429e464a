/*
 * The second set of events that a process with a runtime gets. They repeat the recording's events, and wake
 * the reader of the CPU with each sample. Threads and forks inherit them, and an exec removes them, so no
 * other process pays for that. Their samples replace the recording's own.
 *
 * Breakpoints cannot be repeated, and are set in code that is known. So for `values --function` a set is a
 * timer, whose samples only serve to find generated code.
 *
 * The draining thread opens and closes sets. Readers only call event_sets_identify().
 */
#pragma once

#include "record/managed/ring_groups.h"
#include "record/stages/stage.h"
#include "runtime/instance.h"

enum {
	MAX_RUNTIMES = 4 /* in one process */
};

/* The runtimes of one process. The list ends at the first NULL, and holds a reference to each. */
struct instances {
	struct runtime_instance *items[MAX_RUNTIMES];
};

struct set_member {
	int32_t pid;
	struct instances instances;
};

struct event_set {
	uint32_t number;
	size_t users; /* it is closed with the last */
	struct counters counters;
	struct group_loads share;
	struct instances models; /* only for their layouts, which each member copies */
	VECTOR(struct set_member) members; /* those that were sampled; the lock guards them */
};

/* One descriptor of a set. */
struct set_source {
	uint64_t id;
	struct event_set *set;
	uint32_t event; /* the index of the event that it repeats; NO_ID if it takes no samples */
};

struct event_sets {
	const struct stage_context *context;
	struct sampling sampling;
	event_list specs; /* of the events that are repeated */
	u32_vector originals; /* their indexes */
	VECTOR(struct event) layouts; /* for each event of the recording: how its repetition is decoded */
	struct ring_groups groups;
	uint32_t opened;
	bool only_finds_code;
	MAP(bool) timer_ids; /* then, also those of closed sets; any other id is a breakpoint's */

	pthread_mutex_t lock; /* guards the rest; the draining thread reads `sources` without it */
	VECTOR(struct set_source) sources; /* by id */
	uint64_t instance_count;
};

/* Takes zeroed sets, once the recording's events are open. */
MUST_USE struct error *event_sets_init(struct event_sets *sets, const struct stage_context *context);
void event_sets_free(struct event_sets *sets);

/* Returns the recording's own event with that id, or NULL for the id of a set. Any thread may call it. */
static inline const struct event *event_sets_own_event(const struct event_sets *sets, uint64_t id)
{
	const struct metadata *metadata = &sets->context->metadata;
	const uint32_t *index = map_get(&metadata->event_of_id, &id);

	return index ? metadata->events.items[*index] : NULL;
}

static inline bool event_sets_repeat(const struct event_sets *sets, uint32_t event)
{
	return !sets->only_finds_code && u32_vector_has(&sets->originals, event);
}

/* Opens a set with one user, for counters_start(). It takes references of its own to `models`. */
MUST_USE struct error *event_set_open(struct event_sets *sets, int32_t pid, const struct instances *models,
				      struct event_set **set);

/* Takes a user away, and forgets what walks have learnt about that process. Accepts NULL. */
void event_set_leave(struct event_sets *sets, struct event_set *set, int32_t pid);

/* Forgets what walks have learnt about one thread. Accepts NULL. */
void event_set_end_thread(struct event_sets *sets, struct event_set *set, int32_t pid, int32_t tid);

/* Forgets what walks have learnt about each process where that takes more than `max` bytes. */
void event_sets_trim(struct event_sets *sets, size_t max);

void event_sets_set_sampling(struct event_sets *sets, bool is_on);

/* For the draining thread. Returns NULL for an id of no open set. */
const struct set_source *event_sets_find(const struct event_sets *sets, uint64_t id);

/*
 * For a sample of that process and id: gives how to decode it, and the process's runtimes. NULL if unknown.
 */
const struct event *event_sets_identify(struct event_sets *sets, uint64_t id, int32_t pid,
					struct instances *instances);

/* Gives the runtimes of one member. */
MUST_USE bool event_set_instances(struct event_sets *sets, struct event_set *set, int32_t pid,
				  struct instances *instances);

/* Fills `to` with further references. */
void instances_hold(struct instances *to, const struct instances *from);
void instances_release(struct instances *instances);
