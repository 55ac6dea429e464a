/* Where the slow calls ran and waited, from the samples of wall-time that were recorded beside them. */
#pragma once

#include "analysis/values/values.h"
#include "engine/sequence.h"

struct slow_time_function {
	call_spans spans;
	MAP(struct time_share) shares; /* by state, kind of wait and names */
};

/* The struct starts out zeroed. */
struct slow_time {
	struct engine *engine;
	VECTOR(struct slow_time_function) functions; /* as struct call numbers them */
	name_stack scratch;
};

MUST_USE struct error *slow_time_start(struct slow_time *time, struct engine *engine, uint64_t slower);

/* Takes a sample of wall-time with its stack. */
MUST_USE struct error *slow_time_add(struct slow_time *time, const struct item *item);

/* Moves the shares of each name to the first of `functions` that it means. */
MUST_USE struct error *slow_time_finish(struct slow_time *time, const value_functions *functions);

void slow_time_free(struct slow_time *time);

/* Appends the names of the user's frames, with the inlined ones. */
MUST_USE struct error *name_stack_append(name_stack *names, const struct located *stack, size_t depth);
