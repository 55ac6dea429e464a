/*
 * Which values each function's parameters had in a recording, as plain data for any view.
 *
 *	sample - point (functions, locations) - reading (registers, stack, callers) - histogram
 *
 * A sample of a timer or counter gives the current values of the function that it fell in, and of all that
 * were inlined there. One of a breakpoint on a function's entry gives that function's arguments as passed.
 */
#pragma once

#include "analysis/values/text.h"
#include "analysis/values/timing.h"
#include "arguments/plan.h"
#include "engine/visit.h"
#include "image/language.h"

/* What took the samples. */
enum value_source {
	SOURCE_TIMER,
	SOURCE_EVENT, /* any other that interrupts */
	SOURCE_PEBS,
	SOURCE_IBS,
	SOURCE_BREAKPOINT
};

struct value_region {
	const char *name;
	uint64_t count;
	bool is_null;
};

struct value_parameter {
	const char *name;
	const struct data_type *type;
	struct value_histogram histogram;
	VECTOR(struct value_region) regions; /* what a pointer points into, the commonest first */
	uint64_t gaps[GAP_COUNT];
	uint64_t from_callers; /* how many values were entry values from a call site */
	bool is_assigned; /* the function was seen to change it */
	bool is_hidden; /* it is an implied member that does not set the slow calls apart */
	struct value_parameter *contents; /* of a string or slice, with the same name and type; or NULL */
};

typedef VECTOR(struct value_function *) value_functions;

struct value_function {
	const char *symbol, *object;
	const char
		*implementation; /* the symbol, where the function was asked for by another name; or NULL */
	const struct routine *routine; /* NULL without DWARF, and for `shows_registers` */
	const struct call_plan *plan; /* of one of its copies, if it has a routine and `is_entry`; or NULL */
	const char *no_parameters; /* without a routine and `shows_registers`: why, with the cure */
	const uint8_t *registers; /* for `shows_registers`: those that its language passes integers in */
	enum language language;
	bool is_entry; /* its samples are at its entry */
	bool shows_registers;
	bool has_rounds; /* its entry is the head of a loop, whose rounds are among the samples */
	uint64_t function_start; /* if it is nameless, and `symbol` is "OBJECT+0xSTART"; else 0 */
	uint64_t samples, inlined_samples;
	struct value_parameter *parameters;
	uint32_t parameter_count;
	uint32_t result_count; /* where returns were recorded; they follow the parameters in their array */
	bool is_timed; /* a call of it was seen, and returns were recorded */
	struct value_timing timing;
	value_functions callers; /* with `by_caller`: the same for each, named after it */
	name_stack stack; /* of such a caller, if `caller_depth` is above 1: it and its callers; in the
			     table's arena */

	uint64_t last_sample; /* so that recursive inlining counts once */
};

static inline uint32_t value_column_count(const struct value_function *function)
{
	return function->parameter_count + function->result_count;
}

static inline struct value_parameter *value_results(const struct value_function *function)
{
	return function->parameters + function->parameter_count;
}

struct values_options {
	const struct filter *symbols; /* which functions to keep, inlined ones too */
	bool registers, by_caller, no_inlines;
	const struct visitor *visitors; /* to run in the same pass; see struct sequence_options */
	size_t visitor_count;
	uint64_t slower; /* unless 0, only calls that took longer count */
	size_t max_listed; /* of the slowest among those */
	uint32_t caller_depth; /* with `by_caller`: how many callers tell two shares apart. 0 is as 1 */
	struct call_weigher *weigher; /* or NULL. With one, this is a preview; see struct sequence_options */
};

/* Starts zeroed, and is to be freed also after an error. It points into the engine. */
struct values {
	const struct event *event;
	enum value_source source;
	bool counts_calls; /* otherwise time, or the event */
	bool is_fresh; /* this command has recorded it */
	bool is_exact; /* every call is there */
	bool has_returns; /* the engine has kept timed calls */
	uint64_t hit_cost, slower; /* then: as in struct calls and struct values_options */
	uint64_t samples, lost;
	value_functions functions; /* the most samples first */

	struct value_collector *collector;
};

/* Reads nothing. It is an ERROR_UNAVAILABLE if no event has registers. */
MUST_USE struct error *values_choose_event(const struct engine *engine, struct notes *notes,
					   struct values *values);

/* After values_choose_event(): runs the engine to the end of the recording. */
MUST_USE struct error *values_collect(struct engine *engine, const struct values_options *options,
				      struct values *values);

void values_free(struct values *values);

/* What the shares are of where they are not of calls. */
static inline const char *value_weight_name(const struct values *values)
{
	bool is_time = values->source == SOURCE_BREAKPOINT || values->source == SOURCE_IBS ||
		       event_counts_cpu_time(values->event) || values->event->counts_cycles;

	return is_time ? "time" : "events";
}

/* A string says more than its address. */
static inline const struct value_parameter *value_most_telling(const struct value_parameter *parameter)
{
	return parameter->contents && parameter->contents->histogram.total ? parameter->contents : parameter;
}

/* Whether every one of at least two values was the same. */
static inline bool value_is_constant(const struct value_parameter *parameter)
{
	return parameter->histogram.total > 1 && parameter->histogram.values.count == 1 &&
	       !parameter->histogram.other;
}
