/* perf's syntax for the events that every kernel knows by number: "cycles:u,L1-dcache-load-misses:pp". */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "format/perf_abi.h"

enum {
	EVENT_NAME_SIZE = 96,
	EVENT_MOST_PRECISE = 3
};

struct event_spec {
	char name[EVENT_NAME_SIZE]; /* as the user wrote it */
	struct perf_event_attr attr; /* only what the name and its modifiers say */
	bool levels_given; /* by :u, :k or :h */
	bool best_precision; /* :P */
};

typedef VECTOR(struct event_spec) event_list;

/* Appends the events of a comma-separated list. */
MUST_USE struct error *event_list_parse(event_list *events, const char *text);

/* Confines the event to user space, and says so in its name as perf does. */
void event_limit_to_user(struct event_spec *event);
