/*
 * Lets a recording go on in a new segment that stands alone, without closing an event or losing a record.
 *
 *	old segment   ... pass, pass |            pass |
 *	new segment                  | synthesize      | what was synthesized, that pass's sideband, pass ...
 *
 * Synthesizing the state of the running processes takes time. The samples that are taken meanwhile still go
 * to the old segment, which knows what was mapped then.
 */
#include "base/clock.h"
#include "record/fd_passing.h"
#include "record/recorder_state.h"

struct segment_stage {
	struct stage base;
	struct buffer state; /* the first records of the next segment */
	bool is_switching;
};

static struct error *prepare(void *state)
{
	struct stage *stage = state;
	const struct record_plan *plan = stage->context->plan;

	stage->is_unneeded =
		!plan->live && !plan->max_size && !rotation_switches(&plan->rotation) && !plan->window.memory;
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct segment_stage *stage = state;
	const struct record *record = sideband->record;

	if (stage->is_switching && sideband->kind != SIDEBAND_LOST &&
	    (sideband->kind != SIDEBAND_OTHER || record->type == PERF_RECORD_KSYMBOL))
		buffer_append(&stage->state, record->bytes, record->size);
	return NULL;
}

static bool is_due(struct stage_context *context)
{
	struct recorder *recorder = recorder_of(context);
	const struct record_plan *plan = context->plan;

	if (context->window)
		return window_ends_segment(context->window);
	if (plan->max_size && recorder->file_size >= plan->max_size) {
		context->outcome->reached_size = true;
		context->target.deadline = clock_now(CLOCK_MONOTONIC);
		return false;
	}
	if (!plan->live)
		return rotation_is_due(&recorder->rotation, recorder->file_size);
	recorder->next_fd = fd_passing_receive(plan->control_fd);
	return recorder->next_fd >= 0;
}

static struct error *synthesize_state(struct segment_stage *stage)
{
	struct stage_context *context = stage->base.context;
	struct scope named = context->plan->scope;
	CLEANUP(notes_free) struct notes repeated = { 0 };
	CLEANUP(scope_free) struct scope running = { SCOPE_COMMAND };
	struct synthesizer synthesizer = { &running, .stamp = context->stamp,
					   .with_data = context->synthesizer.with_data };

	named.has_descendants = false; /* the process model knows them */
	context->synthesized = clock_now(context->sampling.clock);
	TRY(scope_list_processes(&named, &running.pids));
	TRY_ALLOC(!context->target.pid || named.kind != SCOPE_COMMAND ||
		  vector_push(&running.pids, context->target.pid));
	TRY(processes_list_running(&context->processes, &running.pids));

	struct error *error = synthesize_scope(&synthesizer, &repeated);

	stage->state = synthesizer.records;
	stage->is_switching = true;
	return error;
}

static struct error *switch_segment(struct segment_stage *stage)
{
	CLEANUP(buffer_free) struct buffer state = stage->state;

	stage->state = (struct buffer){ 0 };
	stage->is_switching = false;
	TRY_ALLOC(!state.failed);
	TRY(recorder_next_segment(recorder_of(stage->base.context), &stage->base));
	TRY(stage_send(&stage->base, state.bytes, state.size));
	return stage_end_pass(&stage->base, true);
}

static struct error *forward_pass(struct segment_stage *stage, bool ends_round)
{
	TRY(stage_end_pass(&stage->base, ends_round));
	if (stage->is_switching)
		return switch_segment(stage);
	return is_due(stage->base.context) ? synthesize_state(stage) : NULL;
}

static struct error *end_pass(void *state)
{
	return forward_pass(state, false);
}

static struct error *end_round(void *state)
{
	return forward_pass(state, true);
}

static void destroy(void *state)
{
	buffer_free(&((struct segment_stage *)state)->state);
}

const struct stage_ops segment_stage = {
	sizeof(struct segment_stage), .prepare = prepare,      .observe = observe, .end_pass = end_pass,
	.end_round = end_round,	      .forwards_passes = true, .destroy = destroy,
};
