/*
 * --within: a filter that admits what a thread did inside the timed calls of one function. Like the critical
 * path it is known only from the whole recording, and nothing behind the engine needs to know of it.
 */
#pragma once

#include "timeline/calls.h"

struct engine;

/* Finds the spans, and notes how many calls they are of. `slower` may be 0. */
MUST_USE struct error *within_find(struct engine *engine, const char *name, uint64_t slower,
				   call_spans *found);
