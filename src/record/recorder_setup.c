/* Makes the parts of a recorder, starts them, and frees them. */
#include "base/clock.h"
#include "record/copy_limit.h"
#include "record/counters/event_choice.h"
#include "record/counters/rings.h"
#include "record/recorder_state.h"

static void choose_sampling(struct stage_context *context)
{
	const struct record_plan *plan = context->plan;

	context->sampling = plan->sampling;
	/*
	 * Waits are nanoseconds, as a timer's periods are. Only a timer's registers lead to the slow access.
	 */
	if (plan->sampling.off_cpu ||
	    (plan->sampling.fields.data_address && plan->sampling.fields.interrupt_registers))
		context->sampling.default_event = DEFAULT_TIMER;
	/* AMD's precise events keep the registers of the interrupt, which come later than their address. */
	if (plan->for_values)
		context->sampling.default_event =
			strstr(context->machine.cpu_description, "Intel") ? DEFAULT_PEBS : DEFAULT_TIMER;
}

static struct error *check_clock(const struct stage_context *context)
{
	const struct sampling *sampling = &context->sampling;
	const char *cure = sampling->wall
				   ? "start sonde outside that namespace"
				   : "start sonde outside that namespace, or record a timer with -k realtime";

	if (!machine_shifts_clock(sampling->clock))
		return NULL;
	if (sampling->wall || sampling->off_cpu || sampling->heap || context->plan->window.memory)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "a time namespace shifts sonde's clock against the kernel's, so "
				  "it cannot record waits, the heap or a window"),
			"%s", cure);
	notes_add(context->notes,
		  "a time namespace shifts sonde's clock against the kernel's, so the frames of runtimes are "
		  "not read; %s",
		  cure);
	return NULL;
}

static struct error *open_counters(struct stage_context *context)
{
	const struct record_plan *plan = context->plan;
	struct counter_request request = { &plan->events, &context->sampling, &plan->scope,
					   context->target.pid, &context->machine.online_cpus };

	TRY(counters_open_best(&context->counters, request, plan->default_cgroup, context->notes));
	return counters_map_rings(&context->counters, &context->sampling, context->notes);
}

/* The locked-memory limit shows only once the ring buffers are mapped, and open events cannot change. */
static struct error *fit_copies_to_rings(struct stage_context *context, struct copy_limit_chunk *limit)
{
	struct counters *counters = &context->counters;

	while (copy_limit_is_exceeded(counters, &context->sampling)) {
		context->sampling.ring_size = counters->rings.items[0].ring.size;
		counters_close(counters);
		TRY(open_counters(context));
		counters->lacks_memory = true;
	}
	*limit = copy_limit_explain(counters, &context->sampling, counters->lacks_memory,
				    context->plan->for_analysis, context->notes);
	return NULL;
}

static struct error *describe_events(struct stage_context *context)
{
	const struct counter *tracking = counters_tracking(&context->counters);

	context->stamp = (struct record_stamp){ tracking->attr.sample_type, .id = tracking->ids.items[0] };
	context->synthesizer.stamp = context->stamp;
	context->synthesizer.with_data = tracking->attr.mmap_data;
	vector_for_each(counter, &context->counters.events)
		TRY_ALLOC(vector_push(&context->events,
				      (struct writer_event){ counter->event.name, counter->attr,
							     counter->ids.items, counter->ids.count,
							     counter->event.is_member }));
	return counters_describe(&context->counters, &context->metadata);
}

static struct error *set_up(struct recorder *recorder)
{
	struct stage_context *context = &recorder->context;
	const struct record_plan *plan = context->plan;

	TRY(chain_create(&recorder->head, plan->stages ? plan->stages : stage_table));
	TRY(machine_read(&context->machine));
	choose_sampling(context);
	TRY(check_clock(context));
	/* A FIFO blocks here until it has a reader, so Ctrl-C must still work. */
	TRY(recorder_open_output(plan, &recorder->output));
	if (plan->window.memory && !output_can_be_renamed(&recorder->output))
		return error_with_cure(
			error_new(ERROR_USAGE, "windows are written to files beside the output"),
			"name a file with -o");
	if (renames_files(plan) && !output_can_be_renamed(&recorder->output))
		return error_with_cure(
			error_new(ERROR_USAGE, "only a file can be switched or stamped with the time"),
			"name one with -o");
	TRY(signals_catch(&recorder->signals));
	rotation_start(&recorder->rotation, &plan->rotation, plan->window.memory);
	TRY(chain_call(&recorder->head, STAGE_OP(prepare)));
	TRY(target_prepare(&context->target, plan->command, &plan->scope,
			   plan->stdout_to_stderr || output_is_stdout(&recorder->output),
			   &recorder->signals));
	TRY(synthesize_prepare(&context->synthesizer, &plan->scope));
	counters_slow_for_rings(&context->sampling);
	TRY(open_counters(context));
	TRY(fit_copies_to_rings(context, &recorder->copy_limit));
	counters_note_compromises(&context->counters, context->notes);
	TRY(topology_read(&recorder->topology, &context->machine, &context->counters));
	TRY(describe_events(context));
	TRY(chain_call(&recorder->head, STAGE_OP(open)));
	return recorder_start_segment(recorder, &recorder->head);
}

struct error *recorder_create(const struct record_plan *plan, struct notes *notes, struct recorder **recorder)
{
	*recorder = calloc(1, sizeof(**recorder));
	TRY_ALLOC(*recorder);
	(*recorder)->context.plan = plan;
	(*recorder)->context.notes = notes;
	(*recorder)->context.ring_alarm_fd = -1;
	for (size_t i = 0; i < WAKE_FD_COUNT; i++)
		(*recorder)->context.wake_fds[i] = -1;
	(*recorder)->head.context = &(*recorder)->context;

	struct error *error = set_up(*recorder);

	if (error) {
		recorder_destroy(*recorder);
		*recorder = NULL;
	}
	return error;
}

const struct counters *recorder_counters(const struct recorder *recorder)
{
	return &recorder->context.counters;
}

static struct error *start_counters(struct stage_context *context)
{
	const struct record_plan *plan = context->plan;
	bool has_tracker = counters_tracking(&context->counters)->is_tracker;

	context->synthesized = clock_now(context->sampling.clock);
	counters_start_tracking(&context->counters);
	if (has_tracker)
		TRY(synthesize_scope(&context->synthesizer, context->notes));
	counters_start(&context->counters, plan->sampling.delay);
	if (plan->duration)
		context->target.deadline =
			clock_now(CLOCK_MONOTONIC) + plan->duration +
			(plan->sampling.delay == DELAY_UNTIL_ENABLED ? 0 : plan->sampling.delay);
	return has_tracker ? NULL : synthesize_scope(&context->synthesizer, context->notes);
}

struct error *recorder_start(struct recorder *recorder)
{
	struct stage_context *context = &recorder->context;

	/* A full disk is found before the command runs; a pipe gets nothing unless the command does run. */
	if (!recorder->output.is_pipe && !context->window)
		TRY(writer_commit(&recorder->writer));
	TRY(context->window ? NULL : output_link(&recorder->output));
	pumps_start(&context->pumps, pumps_plan(&context->counters, context->plan->pumps), &context->counters,
		    &context->metadata);
	TRY(start_counters(context));
	TRY(chain_call(&recorder->head, STAGE_OP(arm)));
	context->started = clock_now(context->sampling.clock);
	/* Waits count only from here on. */
	if ((context->sampling.wall || context->sampling.off_cpu) && context->plan->duration &&
	    !context->sampling.delay)
		context->target.deadline = clock_now(CLOCK_MONOTONIC) + context->plan->duration;
	TRY(target_start(&context->target));
	if (!context->window)
		recorder_name_output(recorder);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;

	struct stage_context *context = &recorder->context;

	chain_destroy(&recorder->head);
	pumps_stop(&context->pumps);
	if (context->target.waiting)
		target_end(&context->target, (struct stop_request){ 0 });
	recorder_free_segment(recorder);
	processes_free(&context->processes);
	notes_free(&context->warnings);
	topology_free(&recorder->topology);
	metadata_free(&context->metadata);
	vector_free(&context->events);
	vector_free(&context->carried_waits);
	vector_free(&context->newly_managed);
	synthesizer_free(&context->synthesizer);
	exec_notifier_close(&context->notifier);
	counters_close(&context->counters);
	output_close(&recorder->output);
	rotation_free(&recorder->rotation);
	signals_release(&recorder->signals);
	machine_free(&context->machine);
	free(recorder);
}
