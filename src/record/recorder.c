#include "record/recorder.h"

#include "base/clock.h"
#include "record/recorder_state.h"
#include "record/system/priority.h"

static void end_target(struct recorder *recorder)
{
	if (recorder->has_stopped)
		return;
	recorder->has_stopped = true;
	recorder->stop = signals_take_stop(&recorder->signals);
	target_end(&recorder->context.target, recorder->stop);
}

/* A system error of the recorder is no reason to end the user's job. `top` ends it by closing the pipe. */
static bool spares_command(struct stage_context *context, const struct error *error)
{
	return error && (error->kind == ERROR_SYSTEM || error->kind == ERROR_NO_MEMORY) &&
	       !context->plan->live && context->target.pid && !target_has_ended(&context->target);
}

/* Only now does the file displace an earlier one, and only if something could be written. */
static struct error *finish_window(struct recorder *recorder)
{
	struct error *error = window_finish(recorder->context.window);

	if (!recorder->context.outcome->size) {
		recorder->context.outcome->totals.samples = 0;
		return error;
	}

	struct error *unnamed = output_link(&recorder->output);

	if (!unnamed)
		recorder_name_output(recorder);
	return first_error(error, unnamed);
}

static struct error *record(struct recorder *recorder, struct record_outcome *outcome)
{
	struct stage_context *context = &recorder->context;
	struct error *error = drain_until_end(&recorder->head);

	context->stopped = clock_now(context->sampling.clock);
	error = chain_call_all(&recorder->head, STAGE_OP(stop), error);
	/*
	 * The target ends before the stages finish, since runtimes write the last of their files as they
	 * exit.
	 */
	outcome->command_runs_on = spares_command(context, error);
	if (!outcome->command_runs_on)
		end_target(recorder);
	error = chain_call_all(&recorder->head, STAGE_OP(finish), error);
	error = first_error(error,
			    context->window ? finish_window(recorder) : recorder_finish_file(recorder));
	recorder->output.is_kept |= outcome->totals.samples > 0;

	struct error *lost = output_restore(&recorder->output, context->notes);

	outcome->is_file = !recorder->output.is_pipe && recorder->output.is_kept && !lost;
	error = first_error(error, lost);
	if (!error && renames_files(context->plan))
		error = rotation_retire(&recorder->rotation, &recorder->output);
	outcome->path = recorder->output.path;
	return error;
}

struct error *recorder_run(struct recorder *recorder, struct record_outcome *outcome)
{
	struct stage_context *context = &recorder->context;

	*outcome = (struct record_outcome){ .ring_size = context->counters.rings.items[0].ring.size,
					    .lacks_memory = context->counters.lacks_memory,
					    .for_analysis = context->plan->for_analysis,
					    .unwinds = counters_unwound(&context->counters),
					    .warnings = &context->warnings };
	context->outcome = outcome;
	recorder->has_raised_priority = priority_raise();

	struct error *error = record(recorder, outcome);

	if (recorder->has_raised_priority)
		priority_restore();
	pumps_stop(&context->pumps);
	counters_close(&context->counters);
	if (!outcome->command_runs_on)
		outcome->end = target_ending(&context->target, recorder->stop);
	return chain_call_all(&recorder->head, STAGE_OP(conclude), error);
}

void recorder_wait(struct recorder *recorder, struct record_outcome *outcome)
{
	target_wait(&recorder->context.target);
	end_target(recorder);
	outcome->end = target_ending(&recorder->context.target, recorder->stop);
}

struct output recorder_take_output(struct recorder *recorder)
{
	struct output output = recorder->output;

	recorder->output = (struct output){ 0 };
	return output;
}
