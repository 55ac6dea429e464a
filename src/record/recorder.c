#include "record/recorder.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "format/record.h"
#include "record/counters/event_choice.h"
#include "record/counters/rings.h"
#include "record/cpu_audit.h"
#include "record/first_waits.h"
#include "record/handover.h"
#include "record/kernel/watch.h"
#include "record/memory/move_watch.h"
#include "record/memory/page_watch.h"
#include "record/off_cpu.h"
#include "record/output.h"
#include "record/renewal.h"
#include "record/runtimes/runtimes.h"
#include "record/system/elf_id.h"
#include "record/system/machine.h"
#include "record/system/priority.h"
#include "record/system/topology.h"
#include "record/system/tracefs.h"
#include "record/target/census.h"
#include "record/unwinding/stage.h"

enum {
	LARGE_FILE = 256 << 20
};

struct recorder {
	const struct record_plan *plan;
	struct notes *notes;
	struct machine machine;
	struct output output;
	struct signals signals;
	struct target target;
	uint64_t started; /* on the recording's clock, just before the command was let run */
	struct sampling sampling;
	struct counters counters;
	struct census census;
	struct identities identities;
	struct kernel_watch *kernel;
	struct jit_follower *jit;
	struct page_watch *pages; /* or NULL */
	struct move_watch *moves; /* or NULL */
	struct topology topology;
	struct runtimes *runtimes; /* or NULL */
	struct watch *watch; /* or NULL */
	struct off_cpu *off_cpu; /* or NULL */
	struct cpu_audit *audit; /* or NULL */
	struct notes doubts;
	uint64_t drained_until; /* on the recording's clock, for `off_cpu` */
	struct unwind_stage *stage;
	uint64_t overloaded;
	int next_fd; /* during a renewal */
	struct rotation rotation;
	_Atomic uint64_t file_size; /* as of the last round, which another thread may have written */
	uint64_t announced_size;
	struct record_outcome *outcome; /* during recorder_run() */
	bool has_stopped;
	struct stop_request stop;
	VECTOR(struct writer_event) events;
	struct writer_header header;
	struct writer writer;
};

static struct error *start_writer(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;
	clockid_t clock = plan->sampling.clock;
	struct writer_destination destination = { recorder->output.fd,
						  strcmp(plan->output, "-") != 0 ? plan->output
										 : "the recording",
						  recorder->output.is_pipe, recorder->signals.stop_fd };

	buffer_free(&recorder->header.tracing_data);
	buffer_free(&recorder->header.brief_tracing_data);
	vector_for_each(counter, &recorder->counters.events)
		TRY_ALLOC(vector_push(&recorder->events,
				      (struct writer_event){ counter->event.name, unwind_stage_attr(counter),
							     counter->ids.items, counter->ids.count,
							     counter->event.is_member }));
	if (recorder->watch)
		watch_describe(recorder->watch, recorder->events.items);
	recorder->header = (struct writer_header){
		.events = recorder->events.items,
		.event_count = recorder->events.count,
		.machine = machine_describe(&recorder->machine),
		.clock = { clock, clock_resolution(clock), clock_now(clock), clock_now(CLOCK_REALTIME) },
		.version = "sonde " SONDE_VERSION,
		.command_line = plan->command_line,
		.topology = recorder->topology.features,
		.compression_level = plan->compression_level,
	};
	TRY(tracefs_describe(&plan->events, true, &recorder->header.tracing_data));
	TRY(tracefs_describe(&plan->events, false, &recorder->header.brief_tracing_data));
	return writer_start(&recorder->writer, destination, &recorder->header);
}

/* What was there before the first record: the kernel, and the process that is about to call exec. */
static struct error *write_opening(struct recorder *recorder)
{
	const struct counter *first = recorder->counters.events.items;
	struct record_stamp stamp = { .sample_type = first->attr.sample_type, .id = first->ids.items[0] };
	struct kernel_watch_plan kernel = { &recorder->counters,
					    recorder->plan->no_build_ids ? NULL : &recorder->identities,
					    recorder->plan->live };
	CLEANUP(buffer_free) struct buffer records = { 0 };

	kernel_watch_destroy(recorder->kernel);
	TRY(kernel_watch_create(&kernel, &records, recorder->notes, &recorder->kernel));
	stamp.pid = stamp.tid = recorder->target.pid;
	if (recorder->plan->scope.kind == SCOPE_COMMAND && recorder->target.waiting)
		encode_comm(&records, "sonde-exec", &stamp);
	if (counters_unwound(&recorder->counters))
		unwind_stage_announce(&recorder->counters, &records);
	TRY_ALLOC(!records.failed);
	return writer_append(&recorder->writer, records.bytes, records.size);
}

static struct error *start_identities(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;
	struct vdso_image vdso = elf_id_of_vdso();

	exec_bell_open(&recorder->identities.bell, &plan->scope, recorder->target.pid,
		       &recorder->machine.online_cpus);
	if (plan->keeps_copies)
		TRY(file_keeper_create(&recorder->identities.keeper, recorder->notes));
	return identities_name(&recorder->identities, "[vdso]", &vdso.id, false);
}

static struct error *switch_runtimes_on(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	if (plan->leaves_runtimes_off)
		return NULL;
	TRY(runtimes_create(plan->command, &plan->scope, recorder->notes, &recorder->runtimes));
	recorder->target.environment = runtimes_environment(recorder->runtimes);
	return NULL;
}

static bool renames_files(const struct record_plan *plan)
{
	return rotation_switches(&plan->rotation) || plan->rotation.stamps_names;
}

static struct error *choose_sampling(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	recorder->sampling = plan->sampling;
	/* Waits are nanoseconds, as a timer's periods are. And only a timer's registers lead to the slow
	 * access. */
	if (plan->sampling.off_cpu ||
	    (plan->sampling.fields.data_address && plan->sampling.fields.interrupt_registers))
		recorder->sampling.default_event = DEFAULT_TIMER;
	/* AMD's precise events keep the registers of the interrupt, which come later than their address. */
	if (plan->for_values)
		recorder->sampling.default_event =
			strstr(recorder->machine.cpu_description, "Intel") ? DEFAULT_PEBS : DEFAULT_TIMER;
	return plan->watch ? watch_adapt(&plan->events, &plan->scope, rotation_switches(&plan->rotation),
					 &recorder->sampling)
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
	TRY(page_watch_create(&recorder->counters, recorder->notes, &recorder->pages));
	TRY(move_watch_create(&recorder->counters, &recorder->census.stamp, &recorder->moves));
	return counters_map_rings(&recorder->counters, recorder->sampling.ring_size, recorder->notes);
}

/* The limit of locked memory shows only once the rings are mapped, and an open event cannot be changed. */
static struct error *fit_copies_to_rings(struct recorder *recorder)
{
	struct sampling *sampling = &recorder->sampling;
	uint64_t ring_size = recorder->counters.rings.items[0].ring.size;

	if (!counters_unwound(&recorder->counters) ||
	    sampling_auto_copy_size(ring_size) == sampling_auto_copy_size(sampling->ring_size))
		return NULL;
	sampling->ring_size = ring_size;
	page_watch_destroy(recorder->pages);
	move_watch_destroy(recorder->moves);
	recorder->pages = NULL;
	recorder->moves = NULL;
	counters_close(&recorder->counters);
	return open_counters(recorder);
}

static struct error *open_output(const struct record_plan *plan, struct output *output)
{
	struct error *error =
		output_open(output, plan->output, plan->for_analysis ? FILE_SCRATCH : FILE_RECORDING);

	/* An analysis command has no -o, or another use for it. */
	if (error && error->kind == ERROR_SYSTEM && plan->for_analysis)
		return error_with_cure(
			error, "name a file in a folder that you can write to with --record '-o FILE'");
	return error;
}

static void name_output(struct recorder *recorder)
{
	if (recorder->plan->for_analysis)
		output_take_free_name(&recorder->output);
	else
		output_publish(&recorder->output, recorder->notes);
}

static struct error *set_up(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	TRY(machine_read(&recorder->machine));
	TRY(choose_sampling(recorder));
	TRY(plan->sampling.off_cpu ? off_cpu_check(&plan->scope, &plan->sampling) : NULL);
	/* A FIFO blocks here until it has a reader, so Ctrl-C must still work. */
	TRY(open_output(plan, &recorder->output));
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
	TRY(census_prepare(&recorder->census, &plan->scope));
	TRY(open_counters(recorder));
	TRY(fit_copies_to_rings(recorder));
	counters_note_compromises(&recorder->counters, recorder->notes);
	if (!plan->live)
		TRY(cpu_audit_create(&recorder->counters, &recorder->target, &plan->sampling,
				     &recorder->audit));
	TRY(topology_read(&recorder->topology, &recorder->machine, &recorder->counters));
	if (plan->watch)
		TRY(watch_create(plan->watch, &recorder->counters, &recorder->target, recorder->notes,
				 &recorder->watch));
	TRY(start_writer(recorder));
	if (plan->sampling.off_cpu)
		TRY(off_cpu_create(&recorder->header, plan->sampling.switch_events, &recorder->off_cpu));
	TRY(write_opening(recorder));
	return plan->no_build_ids ? NULL : start_identities(recorder);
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

	recorder->census.stamp = (struct record_stamp){ .sample_type = tracking->attr.sample_type,
							.id = tracking->ids.items[0] };
	recorder->census.with_data = tracking->attr.mmap_data;
	counters_start_tracking(&recorder->counters);
	if (tracking->is_tracker)
		TRY(census_take(&recorder->census, recorder->notes));
	counters_start(&recorder->counters, plan->sampling.delay);
	if (plan->duration)
		recorder->target.deadline =
			clock_now(CLOCK_MONOTONIC) + plan->sampling.delay + plan->duration;
	return tracking->is_tracker ? NULL : census_take(&recorder->census, recorder->notes);
}

static struct error *take_first_waits(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;

	if (!recorder->off_cpu || !scope_attaches(&plan->scope) || plan->sampling.delay)
		return NULL;
	return first_waits_take(recorder->counters.events.items, &plan->scope, &recorder->census.records,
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
	if (recorder->watch)
		TRY(watch_start(recorder->watch, &recorder->machine.online_cpus));
	recorder->started = clock_now(recorder->sampling.clock);
	TRY(target_start(&recorder->target));
	name_output(recorder);
	return NULL;
}

static struct error *write_records(void *context, const void *records, size_t size)
{
	return writer_append(&((struct recorder *)context)->writer, records, size);
}

/* At LARGE_FILE, and each time that the size has doubled. */
static void announce_growth(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;
	uint64_t size = recorder->writer.written;

	if (size < max_u64(LARGE_FILE, 2 * recorder->announced_size) || !plan->announce_growth ||
	    recorder->output.is_pipe || plan->most_size || plan->rotation.size)
		return;
	recorder->announced_size = size;
	plan->announce_growth(size, plan->for_analysis);
}

static struct error *write_round_end(void *context)
{
	static const struct perf_event_header mark = { RECORD_FINISHED_ROUND, 0, sizeof(mark) };
	struct recorder *recorder = context;

	TRY(writer_append(&recorder->writer, &mark, sizeof(mark)));
	TRY(writer_commit(&recorder->writer));
	recorder->file_size = recorder->writer.written;
	announce_growth(recorder);
	return NULL;
}

static struct error *finish_file(struct recorder *recorder, const struct drain_totals *totals)
{
	CLEANUP(buffer_free) struct buffer table = { 0 };
	struct writer_trailer trailer = { totals->first_sample_time, totals->last_sample_time, &table,
					  kernel_watch_chunks(recorder->kernel) };

	identities_encode_table(&recorder->identities, &table);
	/* The stream has the same ids. */
	if (table.failed)
		buffer_free(&table);
	return writer_finish(&recorder->writer, &trailer);
}

static struct error *first_error(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}

static void end_target(struct recorder *recorder)
{
	if (recorder->has_stopped)
		return;
	recorder->has_stopped = true;
	recorder->stop = signals_take_stop(&recorder->signals);
	target_end(&recorder->target, recorder->stop);
}

/* Sets up what lies between the drain and the writer. `command` is as for jit_follower_create(). */
static struct error *start_stages(struct recorder *recorder, pid_t command, struct record_sink *sink)
{
	*sink = (struct record_sink){ write_records, write_round_end, recorder };
	if (recorder->off_cpu)
		*sink = off_cpu_sink(recorder->off_cpu, *sink);
	if (counters_unwound(&recorder->counters)) {
		TRY(unwind_stage_start(&recorder->counters, &recorder->header, *sink, &recorder->stage));
		*sink = unwind_stage_sink(recorder->stage);
	}
	*sink = kernel_watch_sink(recorder->kernel, *sink);
	TRY(jit_follower_create(&recorder->counters.events.items->attr, command, recorder->started, *sink,
				&recorder->jit));
	*sink = page_watch_sink(recorder->pages, jit_follower_sink(recorder->jit));
	*sink = move_watch_sink(recorder->moves, *sink);
	return NULL;
}

static struct error *finish_stages(struct recorder *recorder, struct error *error)
{
	uint64_t overloaded = 0;

	if (!error)
		error = jit_follower_finish(recorder->jit, recorder->notes);
	if (!error)
		error = kernel_watch_finish(recorder->kernel);
	if (recorder->stage)
		error = first_error(error, unwind_stage_finish(recorder->stage, &overloaded));
	recorder->stage = NULL;
	recorder->overloaded += overloaded;
	if (!error && recorder->off_cpu)
		error = off_cpu_flush(recorder->off_cpu, recorder->drained_until, &recorder->outcome->totals,
				      recorder->notes);
	return error;
}

static bool next_stream_is_due(void *context)
{
	struct recorder *recorder = context;
	const struct record_plan *plan = recorder->plan;

	if (plan->most_size && recorder->file_size >= plan->most_size) {
		recorder->outcome->reached_size = true;
		recorder->target.deadline = clock_now(CLOCK_MONOTONIC);
		return false;
	}
	if (!plan->live)
		return rotation_is_due(&recorder->rotation, recorder->file_size);
	recorder->next_fd = handover_receive(recorder->plan->control_fd);
	return recorder->next_fd >= 0;
}

static struct error *pass_state(struct recorder *recorder, const struct buffer *state,
				struct record_sink sink)
{
	struct identities *identities = &recorder->identities;

	TRY(sink_take(&sink, state->bytes, state->size));
	if (recorder->plan->no_build_ids)
		return sink_end_round(&sink);
	TRY(start_identities(recorder));
	for (struct record record = { 0 }; records_next(state->bytes, state->size, &record);)
		if (record.type == PERF_RECORD_MMAP2)
			TRY(identities_observe(identities, (const void *)record.bytes, 0));
	TRY(identities_settle(identities));
	TRY(sink_take(&sink, identities->records.bytes, identities->records.size));
	identities->records.size = 0;
	return sink_end_round(&sink);
}

static struct error *turn_to_next_pipe(struct recorder *recorder)
{
	TRY(writer_commit(&recorder->writer));
	/* The old stream ends only once nothing leads to its pipe. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	close(recorder->output.fd);
	recorder->output.fd = recorder->next_fd;
	fcntl(recorder->output.fd, F_SETFL, O_NONBLOCK);
	return NULL;
}

static struct error *turn_to_next_file(struct recorder *recorder)
{
	struct drain_totals *totals = &recorder->outcome->totals;
	CLEANUP(output_close) struct output next = { 0 };

	/* If there can be no next file, this one is finished as the last. */
	TRY(output_restore(&recorder->output, recorder->notes));
	TRY(rotation_retire(&recorder->rotation, &recorder->output));
	TRY(open_output(recorder->plan, &next));
	TRY(finish_file(recorder, totals));
	identities_finish(&recorder->identities, recorder->notes);
	if (recorder->plan->rotation.announce)
		recorder->plan->rotation.announce(recorder->output.path);
	output_close(&recorder->output);
	recorder->output = next;
	next = (struct output){ 0 };
	recorder->outcome->earlier_files++;
	totals->first_sample_time = totals->last_sample_time = 0;
	recorder->file_size = 0;
	counters_pass_loss(&recorder->counters);
	return NULL;
}

static struct error *turn_to_next_stream(void *context, const struct buffer *state, struct record_sink *sink)
{
	struct recorder *recorder = context;

	recorder->drained_until = clock_now(recorder->sampling.clock);
	TRY(finish_stages(recorder, NULL));
	TRY(recorder->plan->live ? turn_to_next_pipe(recorder) : turn_to_next_file(recorder));

	size_t count;
	const struct followed_source *sources = jit_follower_sources(recorder->jit, &count);

	TRY(recorder->runtimes ? runtimes_tidy(recorder->runtimes, sources, count) : NULL);
	jit_follower_destroy(recorder->jit);
	recorder->jit = NULL;
	writer_free(&recorder->writer);
	identities_free(&recorder->identities);
	recorder->identities = (struct identities){ .clock = recorder->plan->sampling.clock };
	recorder->events.count = 0;
	malloc_trim(0);
	TRY(start_writer(recorder));
	TRY(write_opening(recorder));
	TRY(writer_commit(&recorder->writer));
	TRY(output_link(&recorder->output));
	name_output(recorder);
	TRY(start_stages(recorder, 0, sink));
	return pass_state(recorder, state, *sink);
}

/* What the system denies the recorder is no reason to end the user's job. `top` ends it by closing the pipe.
 */
static bool spares_command(struct recorder *recorder, const struct error *error)
{
	return error && (error->kind == ERROR_SYSTEM || error->kind == ERROR_NO_MEMORY) &&
	       !recorder->plan->live && recorder->target.pid && !target_has_ended(&recorder->target);
}

/* The target ends before the recording does, since runtimes write the last of their JIT files as they exit.
 */
static struct error *drain(struct recorder *recorder, struct drain_totals *totals)
{
	CLEANUP(renewal_free)
	struct renewal renewal = { { next_stream_is_due, turn_to_next_stream, recorder },
				   .first = &recorder->census,
				   .command = recorder->target.pid };

	TRY(start_stages(recorder, recorder->target.pid, &renewal.next));

	const struct record_plan *plan = recorder->plan;
	struct record_sink sink = plan->live || plan->most_size || rotation_switches(&plan->rotation)
					  ? renewal_sink(&renewal)
					  : renewal.next;

	if (recorder->runtimes)
		sink = runtimes_sink(recorder->runtimes, &recorder->counters.events.items->attr,
				     recorder->target.pid, &recorder->jit, sink);
	if (recorder->watch)
		sink = watch_sink(recorder->watch, sink);
	sink = cpu_audit_sink(recorder->audit, sink);

	struct error *error =
		drain_until_end(&recorder->counters, &recorder->target, &recorder->census.records,
				recorder->plan->no_build_ids ? NULL : &recorder->identities, sink, totals);

	recorder->drained_until = clock_now(plan->sampling.clock);
	if (!error)
		error = cpu_audit_finish(recorder->audit, totals, &recorder->doubts);
	if (recorder->watch)
		error = first_error(error, watch_finish(recorder->watch));
	recorder->outcome->command_runs_on = spares_command(recorder, error);
	if (!recorder->outcome->command_runs_on)
		end_target(recorder);
	return recorder->runtimes ? first_error(error, runtimes_release(recorder->runtimes)) : error;
}

static struct error *record(struct recorder *recorder, struct record_outcome *outcome)
{
	struct error *error = finish_stages(recorder, drain(recorder, &outcome->totals));
	struct error *late = finish_file(recorder, &outcome->totals);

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

	*outcome = (struct record_outcome){ .ring_size = recorder->counters.rings.items[0].ring.size };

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

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	watch_destroy(recorder->watch);
	if (recorder->target.waiting)
		target_end(&recorder->target, (struct stop_request){ 0 });
	jit_follower_destroy(recorder->jit);
	kernel_watch_destroy(recorder->kernel);
	runtimes_destroy(recorder->runtimes);
	page_watch_destroy(recorder->pages);
	move_watch_destroy(recorder->moves);
	off_cpu_destroy(recorder->off_cpu);
	cpu_audit_destroy(recorder->audit);
	notes_free(&recorder->doubts);
	topology_free(&recorder->topology);
	writer_free(&recorder->writer);
	buffer_free(&recorder->header.tracing_data);
	buffer_free(&recorder->header.brief_tracing_data);
	vector_free(&recorder->events);
	census_free(&recorder->census);
	identities_free(&recorder->identities);
	counters_close(&recorder->counters);
	output_close(&recorder->output);
	rotation_free(&recorder->rotation);
	signals_release(&recorder->signals);
	machine_free(&recorder->machine);
	free(recorder);
}
