/* The three events of --heap. The kernel knows them as dummies, and the recorder writes their samples. */
#pragma once

#include "record/counters/counters.h"

enum heap_event {
	HEAP_EVENT_ALLOCATED,
	HEAP_EVENT_PEAK,
	HEAP_EVENT_LIVE,
	HEAP_EVENT_COUNT
};

MUST_USE struct error *heap_events_add(event_list *events);

/* Returns the first of the three, which the others follow; or NULL. */
struct counter *heap_events_find(const struct counters *counters);
