/*
 * The breakpoints of a process. Its later threads inherit them, and so may its forked children; a change
 * reaches all of those at once. An exec removes them.
 */
#pragma once

#include "record/watch/watch.h"

struct watch_slot {
	VECTOR(int) fds; /* for each CPU and each thread that was there when it was opened */
	uint64_t address; /* or 0 */
	uint64_t opened_at; /* a child that was forked earlier has not inherited it; 0 while it is closed */
	bool is_on;
};

/* Starts zeroed. */
struct watch_slots {
	struct watch_slot items[WATCH_SLOTS];
	u32_vector pids; /* the processes in which a slot is to be opened */
	uint32_t misses; /* a bit for each enum watch_miss */
};

/* What all slots share. */
struct slot_maker {
	const struct counters *counters;
	struct perf_event_attr attr;
	uint64_t lost; /* by the slots that are closed */
};

/* Forked children inherit the slots unless `attr.inherit_thread` is set afterwards. */
void slot_maker_start(struct slot_maker *maker, const struct counters *counters);

/* Opens a slot that is off. A process that has ended is no error. ENOSPC if the processor has none left. */
MUST_USE struct error *watch_slots_open(struct slot_maker *maker, struct watch_slots *slots, size_t index);

/* Makes the slots hold these addresses, of which there are at most WATCH_SLOTS. One that stays is not
 * disturbed. */
MUST_USE struct error *watch_slots_set(struct slot_maker *maker, struct watch_slots *slots,
				       const uint64_t *addresses, size_t count, bool on);

bool watch_slots_opened_after(const struct watch_slots *slots, uint64_t time);

/* They can be set again. */
void watch_slots_close(struct slot_maker *maker, struct watch_slots *slots);
