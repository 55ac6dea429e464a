/*
 * The breakpoints of one process. Its later threads inherit them, and a change reaches all of those at once.
 * Children do not inherit them, since their code may come to lie elsewhere, and an exec removes them.
 */
#pragma once

#include "record/watch/watch.h"

struct watch_slot {
	VECTOR(int) fds; /* for each CPU and each thread that was there when it was opened */
	uint64_t address; /* or 0 */
	bool is_on;
};

/* What all slots share. */
struct slot_maker {
	const struct counters *counters;
	struct perf_event_attr attr;
	uint64_t lost; /* by the slots that are closed */
	bool missed_threads;
};

void slot_maker_start(struct slot_maker *maker, const struct counters *counters);

/* Opens a slot that is off. A process that has ended is no error. */
MUST_USE struct error *watch_slot_open(struct slot_maker *maker, uint32_t pid, struct watch_slot *slot);

/* Makes the slots hold these addresses, of which there are at most WATCH_SLOTS. One that stays is not
 * disturbed. */
MUST_USE struct error *watch_slots_set(struct slot_maker *maker, uint32_t pid, struct watch_slot *slots,
				       const uint64_t *addresses, size_t count, bool on);

void watch_slots_close(struct slot_maker *maker, struct watch_slot *slots);
