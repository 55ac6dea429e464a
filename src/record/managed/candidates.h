/*
 * Finds in a ring buffer the samples of event sets that are worth a walk: those whose thread left the CPU at
 * once, and has not been switched in there since. The ring buffer is only looked into.
 */
#pragma once

#include "format/sample.h"
#include "record/managed/event_set.h"
#include "record/managed/wakeup.h"

enum {
	MAX_CANDIDATES = 32
};

struct candidate {
	uint64_t position, id, time;
	int32_t pid, tid;
	struct perf_event_header header;
	uint64_t switched; /* when the thread left the CPU; or 0 */
	bool was_preempted;
};

/* The oldest comes first. */
struct candidates {
	size_t count;
	struct candidate items[MAX_CANDIDATES];
};

/* Goes through the records from `*position` on, and moves that past them. */
void candidates_find(struct candidates *candidates, const struct event_sets *sets, const struct ring *ring,
		     uint64_t *position);

/* `load` is the ring buffer's number of descriptors. */
bool candidate_stopped_in_time(const struct candidate *candidate, const struct sample *sample, uint32_t load,
			       enum wakeup_effect effect);
