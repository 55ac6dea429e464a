/* The syntax of events, on the constructed machine in ./sys. */
#include "record/events/event.h"

#include "fuzz.h"

#define IS_TEXT(array) memchr(array, 0, sizeof(array))

void fuzz_event(struct cursor input)
{
	CLEANUP(free_pointer) char *text = strndup((const char *)input.at, input.left);
	CLEANUP(vector_cleanup) event_list events = { 0 };

	REQUIRE(text);
	if (!succeeds(event_list_parse(&events, text)))
		return;
	REQUIRE(events.count && !events.items[0].is_member);
	vector_for_each(event, &events) {
		event_limit_to_user(event);
		REQUIRE(IS_TEXT(event->name) && IS_TEXT(event->cpus) && IS_TEXT(event->unit) &&
			IS_TEXT(event->tracepoint));
	}
}
