/*
 * Spreads the descriptors of event sets over ring buffers.
 *
 * For each wake-up the kernel visits every descriptor that writes to the ring buffer, at 0.1 us each. Threads
 * that were running before the recording have one each, so a thousand idle threads would slow down every
 * sample of a busy one. A group is a ring buffer on each CPU, with few descriptors. Group 0 is the
 * recording's own, which also takes whatever the others have no room for.
 */
#pragma once

#include "record/counters/counters.h"

enum {
	MAX_RING_GROUPS = 48
};

/* For each group, its number of descriptors on one CPU. */
struct group_loads {
	uint32_t of[MAX_RING_GROUPS];
};

struct ring_groups {
	const struct counters *own; /* closed before the groups are freed */
	size_t cpu_count;
	cpu_rings rings; /* by group, and in each as the recording has them */
	struct group_loads loads; /* other threads read them atomically */
};

/* Takes zeroed groups. */
MUST_USE struct error *ring_groups_init(struct ring_groups *groups, const struct counters *own);
void ring_groups_free(struct ring_groups *groups);

/* Adds groups for so many more descriptors on each CPU, as far as locked memory allows. */
void ring_groups_make_room(struct ring_groups *groups, size_t descriptors);

/* Points each descriptor at a ring buffer, and adds it to `share`. Busy threads get the first choice. */
MUST_USE struct error *ring_groups_assign(struct ring_groups *groups, const struct counters *counters,
					  struct group_loads *share);

/* After those descriptors are closed. */
void ring_groups_give_back(struct ring_groups *groups, const struct group_loads *share);
