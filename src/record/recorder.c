#include "record/recorder.h"

#include "base/clock.h"
#include "record/recorder_state.h"
#include "record/stages/segment.h"
#include "record/system/priority.h"

static void end_target(struct recorder *recorder)
{
	if (recorder->has_stopped)
		return;
	recorder->has_stopped = true;
	recorder->stop = signals_take_stop(&recorder->signals);
	target_end(&recorder->target, recorder->stop);
}

/*
 * What the system denies the recorder is no reason to end the user's job. `top` ends it by closing the pipe.
 */
static bool spares_command(struct recorder *recorder, const struct error *error)
{
	return error && (error->kind == ERROR_SYSTEM || error->kind == ERROR_NO_MEMORY) &&
	       !recorder->plan->live && recorder->target.pid && !target_has_ended(&recorder->target);
}

/*
 * The target ends before the recording does, since runtimes write the last of their JIT files as they exit.
 */
static struct error *drain(struct recorder *recorder, struct drain_totals *totals)
{
	CLEANUP(segment_free)
	struct segment segment = { { recorder_next_stream_is_due, recorder_turn_to_next_stream, recorder },
				   .first = &recorder->synthesizer,
				   .command = recorder->target.pid };

	TRY(recorder_start_stages(recorder, recorder->target.pid, &segment.next));

	const struct record_plan *plan = recorder->plan;
	struct record_sink sink = plan->live || plan->max_size || rotation_switches(&plan->rotation)
					  ? segment_sink(&segment)
					  : segment.next;

	if (recorder->runtimes)
		sink = runtimes_sink(recorder->runtimes, &recorder->counters.events.items->attr,
				     recorder->target.pid, &recorder->jit, sink);
	if (recorder->breakpoints)
		sink = breakpoints_sink(recorder->breakpoints, sink);
	sink = cpu_audit_sink(recorder->audit, sink);

	struct error *error =
		drain_until_end(&recorder->counters, &recorder->target, &recorder->synthesizer.records,
				recorder->plan->no_build_ids ? NULL : &recorder->identities, sink, totals);

	recorder->drained_until = clock_now(plan->sampling.clock);
	if (!error)
		error = cpu_audit_finish(recorder->audit, totals, &recorder->doubts);
	if (recorder->breakpoints)
		error = first_error(error, breakpoints_finish(recorder->breakpoints));
	recorder->outcome->command_runs_on = spares_command(recorder, error);
	if (!recorder->outcome->command_runs_on)
		end_target(recorder);
	return recorder->runtimes ? first_error(error, runtimes_release(recorder->runtimes)) : error;
}

static struct error *record(struct recorder *recorder, struct record_outcome *outcome)
{
	struct error *error = recorder_finish_stages(recorder, drain(recorder, &outcome->totals));
	struct error *late = recorder_finish_file(recorder, &outcome->totals);

	identities_finish(&recorder->identities, recorder->notes);
	recorder->output.is_kept |= outcome->totals.samples > 0;

	struct error *lost = output_restore(&recorder->output, recorder->notes);

	outcome->is_file = !recorder->output.is_pipe && recorder->output.is_kept && !lost;
	late = first_error(late, lost);
	if (!error && !late && renames_files(recorder->plan))
		late = rotation_retire(&recorder->rotation, &recorder->output);
	outcome->doubts = &recorder->doubts;
	outcome->overloaded = recorder->overloaded;
	outcome->path = recorder->output.path;
	outcome->size = recorder->writer.written;
	return first_error(error, late);
}

struct error *recorder_run(struct recorder *recorder, struct record_outcome *outcome)
{
	struct target *target = &recorder->target;

	*outcome = (struct record_outcome){ .ring_size = recorder->counters.rings.items[0].ring.size,
					    .lacks_memory = recorder->counters.lacks_memory,
					    .for_analysis = recorder->plan->for_analysis,
					    .unwinds = counters_unwound(&recorder->counters) };

	recorder->outcome = outcome;

	bool is_raised = priority_raise();
	struct error *error = record(recorder, outcome);

	if (is_raised)
		priority_restore();
	counters_close(&recorder->counters);
	if (outcome->command_runs_on)
		return error;
	end_target(recorder);
	if (!error)
		outcome->jit_sources = jit_follower_sources(recorder->jit, &outcome->jit_source_count);
	if (!error && recorder->runtimes)
		error = runtimes_finish(recorder->runtimes, outcome->jit_sources, outcome->jit_source_count,
					&outcome->runtimes);
	outcome->end = target_ending(target, recorder->stop);
	return error;
}

void recorder_wait(struct recorder *recorder, struct record_outcome *outcome)
{
	target_wait(&recorder->target);
	end_target(recorder);
	outcome->end = target_ending(&recorder->target, recorder->stop);
}

struct output recorder_take_output(struct recorder *recorder)
{
	struct output output = recorder->output;

	recorder->output = (struct output){ 0 };
	return output;
}
