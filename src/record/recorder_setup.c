/* Making the parts of a recorder, starting them, and freeing them. */
#include "base/clock.h"
#include "record/copy_limit.h"
#include "record/counters/event_choice.h"
#include "record/counters/rings.h"
#include "record/recorder_state.h"
#include "record/stages/first_waits.h"

static struct error *switch_runtimes_on(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	if (plan->leaves_runtimes_off)
		return NULL;
	TRY(runtimes_create(plan->command, &plan->scope, recorder->notes, &recorder->runtimes));
	recorder->target.environment = runtimes_environment(recorder->runtimes);
	return NULL;
}

static struct error *choose_sampling(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	recorder->sampling = plan->sampling;
	/*
	 * Waits are nanoseconds, as a timer's periods are. And only a timer's registers lead to the slow
	 * access.
	 */
	if (plan->sampling.off_cpu ||
	    (plan->sampling.fields.data_address && plan->sampling.fields.interrupt_registers))
		recorder->sampling.default_event = DEFAULT_TIMER;
	/* AMD's precise events keep the registers of the interrupt, which come later than their address. */
	if (plan->for_values)
		recorder->sampling.default_event =
			strstr(recorder->machine.cpu_description, "Intel") ? DEFAULT_PEBS : DEFAULT_TIMER;
	return plan->breakpoints ? breakpoints_adapt(&plan->events, &plan->scope,
						     rotation_switches(&plan->rotation), &recorder->sampling)
				 : NULL;
}

static struct error *open_counters(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	TRY(counters_open_best(&recorder->counters,
			       (struct counter_request){ &plan->events, &recorder->sampling, &plan->scope,
							 recorder->target.pid,
							 &recorder->machine.online_cpus },
			       plan->default_cgroup, recorder->notes));
	TRY(page_stage_create(&recorder->counters, recorder->notes, &recorder->pages));
	TRY(mremap_stage_create(&recorder->counters, &recorder->synthesizer.stamp, &recorder->moves));
	return counters_map_rings(&recorder->counters, recorder->sampling.ring_size, recorder->notes);
}

/*
 * The limit of locked memory shows only once the ring buffers are mapped, and an open event cannot be
 * changed.
 */
static struct error *fit_copies_to_rings(struct recorder *recorder)
{
	struct counters *counters = &recorder->counters;

	while (copy_limit_is_exceeded(counters, &recorder->sampling)) {
		recorder->sampling.ring_size = counters->rings.items[0].ring.size;
		page_stage_destroy(recorder->pages);
		mremap_stage_destroy(recorder->moves);
		recorder->pages = NULL;
		recorder->moves = NULL;
		counters_close(counters);
		TRY(open_counters(recorder));
		counters->lacks_memory = true;
	}
	recorder->copy_limit = copy_limit_explain(counters, &recorder->sampling, counters->lacks_memory,
						  recorder->plan->for_analysis, recorder->notes);
	return NULL;
}

static struct error *set_up(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	TRY(machine_read(&recorder->machine));
	TRY(choose_sampling(recorder));
	TRY(plan->sampling.off_cpu ? off_cpu_check(&plan->scope, &plan->sampling) : NULL);
	/* A FIFO blocks here until it has a reader, so Ctrl-C must still work. */
	TRY(recorder_open_output(plan, &recorder->output));
	if (renames_files(plan) && !output_can_be_renamed(&recorder->output))
		return error_with_cure(
			error_new(ERROR_USAGE, "only a file can be switched or stamped with the time"),
			"name one with -o");
	TRY(signals_catch(&recorder->signals));
	rotation_start(&recorder->rotation, &plan->rotation);
	TRY(switch_runtimes_on(recorder));
	TRY(target_prepare(&recorder->target, plan->command, &plan->scope,
			   plan->stdout_to_stderr || output_is_stdout(&recorder->output),
			   &recorder->signals));
	TRY(synthesize_prepare(&recorder->synthesizer, &plan->scope));
	TRY(open_counters(recorder));
	TRY(fit_copies_to_rings(recorder));
	counters_note_compromises(&recorder->counters, recorder->notes);
	if (!plan->live)
		TRY(cpu_audit_create(&recorder->counters, &recorder->target, &plan->sampling,
				     &recorder->audit));
	TRY(topology_read(&recorder->topology, &recorder->machine, &recorder->counters));
	if (plan->breakpoints)
		TRY(breakpoints_create(plan->breakpoints, &recorder->counters, &recorder->target,
				       recorder->notes, &recorder->breakpoints));
	TRY(recorder_start_writer(recorder));
	if (plan->sampling.off_cpu)
		TRY(off_cpu_create(&recorder->header, plan->sampling.switch_events, &recorder->off_cpu));
	TRY(recorder_write_opening(recorder));
	return plan->no_build_ids ? NULL : recorder_start_identities(recorder);
}

struct error *recorder_create(const struct record_plan *plan, struct notes *notes, struct recorder **recorder)
{
	*recorder = calloc(1, sizeof(**recorder));
	TRY_ALLOC(*recorder);
	(*recorder)->plan = plan;
	(*recorder)->notes = notes;
	(*recorder)->identities.clock = plan->sampling.clock;

	struct error *error = set_up(*recorder);

	if (error) {
		recorder_destroy(*recorder);
		*recorder = NULL;
	}
	return error;
}

const struct counters *recorder_counters(const struct recorder *recorder)
{
	return &recorder->counters;
}

static struct error *start_counters(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;
	const struct counter *tracking = counters_tracking(&recorder->counters);

	recorder->synthesizer.stamp = (struct record_stamp){ .sample_type = tracking->attr.sample_type,
							     .id = tracking->ids.items[0] };
	recorder->synthesizer.with_data = tracking->attr.mmap_data;
	counters_start_tracking(&recorder->counters);
	if (tracking->is_tracker)
		TRY(synthesize_scope(&recorder->synthesizer, recorder->notes));
	counters_start(&recorder->counters, plan->sampling.delay);
	if (plan->duration)
		recorder->target.deadline =
			clock_now(CLOCK_MONOTONIC) + plan->sampling.delay + plan->duration;
	return tracking->is_tracker ? NULL : synthesize_scope(&recorder->synthesizer, recorder->notes);
}

static struct error *take_first_waits(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	if (!recorder->off_cpu || !scope_attaches(&plan->scope) || plan->sampling.delay)
		return NULL;
	return first_waits_take(recorder->counters.events.items, &plan->scope, &recorder->synthesizer.records,
				recorder->notes);
}

struct error *recorder_start(struct recorder *recorder)
{
	/* A full disk is found before the command runs; a pipe gets nothing unless the command does run. */
	if (!recorder->output.is_pipe)
		TRY(writer_commit(&recorder->writer));
	TRY(output_link(&recorder->output));
	TRY(start_counters(recorder));
	TRY(take_first_waits(recorder));
	if (recorder->breakpoints)
		TRY(breakpoints_start(recorder->breakpoints, &recorder->machine.online_cpus));
	recorder->started = clock_now(recorder->sampling.clock);
	TRY(target_start(&recorder->target));
	recorder_name_output(recorder);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	breakpoints_destroy(recorder->breakpoints);
	if (recorder->target.waiting)
		target_end(&recorder->target, (struct stop_request){ 0 });
	jit_follower_destroy(recorder->jit);
	kernel_stage_destroy(recorder->kernel);
	runtimes_destroy(recorder->runtimes);
	page_stage_destroy(recorder->pages);
	mremap_stage_destroy(recorder->moves);
	off_cpu_destroy(recorder->off_cpu);
	cpu_audit_destroy(recorder->audit);
	notes_free(&recorder->doubts);
	topology_free(&recorder->topology);
	writer_free(&recorder->writer);
	buffer_free(&recorder->header.tracing_data);
	buffer_free(&recorder->header.brief_tracing_data);
	vector_free(&recorder->events);
	synthesizer_free(&recorder->synthesizer);
	identities_free(&recorder->identities);
	counters_close(&recorder->counters);
	output_close(&recorder->output);
	rotation_free(&recorder->rotation);
	signals_release(&recorder->signals);
	machine_free(&recorder->machine);
	free(recorder);
}
