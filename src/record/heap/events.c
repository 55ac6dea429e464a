#include "record/heap/events.h"

#include <stdio.h>

#include "format/event.h"

struct error *heap_events_add(event_list *events)
{
	static const char *const names[HEAP_EVENT_COUNT] = { HEAP_ALLOCATED_EVENT, HEAP_PEAK_EVENT,
							     HEAP_LIVE_EVENT };

	for (size_t i = 0; i < HEAP_EVENT_COUNT; i++) {
		TRY(event_list_parse(events, "dummy:u"));

		struct event_spec *event = vector_last(events);

		snprintf(event->name, sizeof(event->name), "%s", names[i]);
		event->attr.sample_period = 1;
		event->is_heap = event->stacks_given = true;
		event->stacks = STACKS_AUTO;
		/* The copies pass no ring buffer of the kernel's, so they must not count towards its size. */
		event->stack_copy_size = sizeof(uint64_t);
		/* Each event that is inherited slows the start of a thread. The first of all reports the
		 * tasks. */
		event->no_inherit = events->count > 1;
	}
	return NULL;
}

struct counter *heap_events_find(const struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		if (counter->event.is_heap)
			return counter;
	return NULL;
}
