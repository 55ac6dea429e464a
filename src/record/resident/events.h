/*
 * Which stacks made a process's anonymous resident memory (RssAnon) grow, by its page faults. That needs no
 * library in the target and no privilege, so it also serves where --heap sees no allocation.
 *
 *	every fault, without a stack ─ fault_stage.c ─ steps ─────────┐
 *	some faults, with a stack ─ managed frames ─ unwinder ─ growth_stage.c ─ samples
 *
 * A stack costs several times as much as a fault, and one fault can bring in 4 KB or 2 MB. So there are two
 * events. The one sees each fault when it is over, with the size of the page, and gives the bytes. The
 * other has a bounded rate, and gives the stacks. A fault's bytes go to the nearest stack that its
 * instruction had in its thread. Huge pages are too few for that, so each fault also has the top of its
 * stack. That of a huge one is unwound, and finds a whole stack that begins alike, or else stands in for
 * one.
 *
 * Only processes count whose allocations the library misses (record/resident/coverage.h).
 *
 * In the file, the second event is RESIDENT_GROWTH_EVENT. The first one's place and ids go to
 * RESIDENT_KEPT_EVENT, whose samples are written when a process ends, with the times of their stacks.
 */
#pragma once

#include "record/counters/counters.h"

MUST_USE struct error *resident_add_events(event_list *events, bool copies_stacks);

/*
 * Changes the rate of the stacks for a process with a runtime, where each costs ten times as much again. No
 * gate stops those, so there are fewer still unless the process is expected to need them.
 */
void resident_slow_for_runtime(struct event_spec *event, bool is_needed);

/* Returns the index of the event with that role, which must be among them. */
uint32_t resident_event_index(const struct counters *counters, enum resident_role role);

/* Whether a fault can bring in several pages and report only one. */
bool resident_has_large_folios(void);
