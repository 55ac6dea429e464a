/* Makes calls weighted stacks: finds each call and its weight for engine/call_weights.h. */
#pragma once

#include "analysis/values/reading.h"
#include "engine/collector.h"

#define CALL_RESULT "result"

struct weight_options {
	const char *name; /* of a parameter or expression, CALL_RESULT or CALL_DURATION; NULL counts calls */
	uint64_t slower; /* unless 0, only calls that took longer count */
};

/*
 * Before a profile is collected with `collect`. It does nothing to a recording without calls, unless
 * `options` ask for some.
 */
MUST_USE struct error *calls_weigh(struct engine *engine, const struct weight_options *options,
				   const struct collect_options *collect);

/* The rest is for the pass of values_collect(). */
struct call_weigher;

/* A call begins with that sample. `call` is NULL unless returns were recorded. */
MUST_USE struct error *call_weigher_enter(struct call_weigher *weigher, const struct item *item,
					  const struct sample *sample, const struct value_function *function,
					  const struct call *call);

void call_weigher_return(struct call_weigher *weigher, const struct call *call);

/* Takes a value of the call that has last begun or returned. */
MUST_USE struct error *call_weigher_take(struct call_weigher *weigher,
					 const struct value_parameter *parameter,
					 const struct value_reading *reading);
