/* The stage that takes the writer's place in a flight recorder. */
#include "record/window/state.h"

static struct history *history_of(void *state)
{
	return &((struct stage *)state)->context->window->history;
}

static struct error *open_stage(void *state)
{
	struct stage *stage = state;
	struct stage_context *context = stage->context;

	stage->is_unneeded = !context->window;
	if (stage->is_unneeded)
		return NULL;
	vector_for_each(event, &context->events)
		if (event->attr.sample_type & PERF_SAMPLE_READ)
			return error_with_cure(
				error_new(ERROR_USAGE,
					  "the counts of :S run from the start, which a window lacks"),
				"sample each event by itself, or use --switch-output");
	TRY(stage_describe_stored_events(stage, &context->window->metadata));
	vector_for_each(event, &context->window->metadata.events)
		event_set_name(*event, context->events.items[(*event)->index].name);
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return history_add(history_of(state), records, size);
}

static struct error *end_round(void *state)
{
	return history_end_round(history_of(state));
}

static struct error *restart(void *state)
{
	return history_end_segment(history_of(state));
}

const struct stage_ops window_store_stage = {
	.open = open_stage, .take = take, .end_round = end_round, .restart = restart
};
