#include "record/window/trigger.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "record/breakpoints/state.h"

enum {
	STEADY_WINDOWS = 10 /* after so many, the default interval doubles with each, so that no disk fills */
};

#define MAX_INTERVAL (3600 * SECOND)
#define TIME_TO_LOAD (2 * SECOND)

struct trigger {
	struct stage base;
	const struct trigger_plan *plan;
	struct breakpoints *breakpoints;
	uint64_t interval, rest_until;
	uint64_t fired, passed_over;
	bool has_checked_names;
};

void trigger_plan_free(struct trigger_plan *plan)
{
	for (size_t i = 0; i < MAX_TRIGGERS; i++)
		free(plan->names[i]);
}

static struct error *prepare(void *state)
{
	struct trigger *trigger = state;
	const struct record_plan *plan = trigger->base.context->plan;

	trigger->plan = &plan->trigger;
	trigger->base.is_unneeded = !plan->trigger.request.count;
	trigger->interval = plan->trigger.interval ?: max_u64(plan->window.time, SECOND);
	trigger->breakpoints = stage_find(&trigger->base, &breakpoints_stage);
	return NULL;
}

static void fire(struct trigger *trigger, const struct call *call)
{
	if (call->end < trigger->rest_until) {
		trigger->passed_over++;
		return;
	}
	if (++trigger->fired >= STEADY_WINDOWS && !trigger->plan->interval &&
	    trigger->interval < MAX_INTERVAL)
		trigger->interval = min_u64(2 * trigger->interval, MAX_INTERVAL);
	trigger->rest_until = call->end + trigger->interval;
	window_request(trigger->base.context->window, call->end);
	if (trigger->plan->announce)
		trigger->plan->announce(trigger->plan->names[call->function], call);
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct trigger *trigger = state;
	struct cursor calls;

	if (calls_chunk_read(sideband->record, &calls))
		for (struct call call; calls_chunk_next(&calls, &call);)
			if (call_is_slower(&call, trigger->plan->slower[call.function]))
				fire(trigger, &call);
	return NULL;
}

/* A command may run for weeks, so a mistyped name is not left to its end. That of -p is checked at once. */
static struct error *end_pass(void *state)
{
	struct trigger *trigger = state;
	struct breakpoints *breakpoints = trigger->breakpoints;

	if (trigger->has_checked_names || !trigger->plan->warn ||
	    trigger->base.context->plan->scope.pids.count ||
	    trigger->base.context->pass_started < breakpoints->tree.start_time + TIME_TO_LOAD)
		return NULL;
	trigger->has_checked_names = true;
	for (size_t i = 0; i < breakpoints->request->count; i++) {
		struct error *error = breakpoints->names.states.items[i].is_found
					      ? NULL
					      : breakpoint_names_explain(&breakpoints->names, i);

		if (error)
			trigger->plan->warn(error);
		error_destroy(error);
	}
	return NULL;
}

static struct error *stop(void *state)
{
	struct trigger *trigger = state;
	struct notes *notes = trigger->base.context->notes;

	if (trigger->passed_over)
		notes_add(notes,
			  "%" PRIu64 " slow call%s came too soon after another to get a window; "
			  "--trigger-interval sets that time",
			  trigger->passed_over, plural(trigger->passed_over));
	if (trigger->breakpoints->budget.was_limited)
		notes_add(notes,
			  "calls came too fast to time them all, so --trigger may have missed slow ones; "
			  "name a function that is called less often, or add --every-call");
	return NULL;
}

const struct stage_ops trigger_stage = { sizeof(struct trigger), .prepare = prepare, .observe = observe,
					 .end_pass = end_pass, .stop = stop };
