/* One stream of records, from its header to its trailer, and the turn to the next file or pipe. */
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "format/record.h"
#include "record/fd_passing.h"
#include "record/recorder_state.h"
#include "record/system/elf_id.h"
#include "record/system/tracefs.h"

enum {
	LARGE_FILE = 256 << 20
};

struct error *recorder_open_output(const struct record_plan *plan, struct output *output)
{
	struct error *error =
		output_open(output, plan->output, plan->for_analysis ? FILE_SCRATCH : FILE_RECORDING);

	/* An analysis command has no -o, or another use for it. */
	if (error && error->kind == ERROR_SYSTEM && plan->for_analysis)
		return error_with_cure(
			error, "name a file in a directory that you can write to with --record '-o FILE'");
	return error;
}

void recorder_name_output(struct recorder *recorder)
{
	if (recorder->plan->for_analysis)
		output_take_free_name(&recorder->output);
	else
		output_publish(&recorder->output, recorder->notes);
}

struct error *recorder_start_writer(struct recorder *recorder)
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
	if (recorder->breakpoints)
		breakpoints_describe(recorder->breakpoints, recorder->events.items);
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

struct error *recorder_write_opening(struct recorder *recorder)
{
	const struct counter *first = recorder->counters.events.items;
	struct record_stamp stamp = { .sample_type = first->attr.sample_type, .id = first->ids.items[0] };
	struct kernel_stage_plan kernel = { &recorder->counters,
					    recorder->plan->no_build_ids ? NULL : &recorder->identities,
					    recorder->plan->live };
	CLEANUP(buffer_free) struct buffer records = { 0 };

	kernel_stage_destroy(recorder->kernel);
	TRY(kernel_stage_create(&kernel, &records, recorder->notes, &recorder->kernel));
	stamp.pid = stamp.tid = recorder->target.pid;
	if (recorder->plan->scope.kind == SCOPE_COMMAND && recorder->target.waiting)
		encode_comm(&records, "sonde-exec", &stamp);
	if (counters_unwound(&recorder->counters))
		unwind_stage_announce(&recorder->counters, &records);
	if (recorder->copy_limit.limit)
		encode_chunk(&records, CHUNK_COPY_LIMIT, COPY_LIMIT_VERSION, &recorder->copy_limit,
			     sizeof(recorder->copy_limit));
	TRY_ALLOC(!records.failed);
	return writer_append(&recorder->writer, records.bytes, records.size);
}

struct error *recorder_start_identities(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->plan;
	struct vdso_image vdso = elf_id_of_vdso();

	exec_notifier_open(&recorder->identities.notifier, &plan->scope, recorder->target.pid,
			   &recorder->machine.online_cpus);
	if (plan->keeps_copies)
		TRY(copier_create(&recorder->identities.copier, recorder->notes));
	return identities_name(&recorder->identities, "[vdso]", &vdso.id, false);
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
	    recorder->output.is_pipe || plan->max_size || plan->rotation.size)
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

struct error *recorder_finish_file(struct recorder *recorder, const struct drain_totals *totals)
{
	CLEANUP(buffer_free) struct buffer table = { 0 };
	struct writer_trailer trailer = { totals->first_sample_time, totals->last_sample_time, &table,
					  kernel_stage_chunks(recorder->kernel) };

	identities_encode_table(&recorder->identities, &table);
	/* The stream has the same ids. */
	if (table.failed)
		buffer_free(&table);
	return writer_finish(&recorder->writer, &trailer);
}

struct error *recorder_start_stages(struct recorder *recorder, pid_t command, struct record_sink *sink)
{
	*sink = (struct record_sink){ write_records, write_round_end, recorder };
	if (recorder->off_cpu)
		*sink = off_cpu_sink(recorder->off_cpu, *sink);
	if (counters_unwound(&recorder->counters)) {
		TRY(unwind_stage_start(&recorder->counters, &recorder->header, *sink, &recorder->stage));
		*sink = unwind_stage_sink(recorder->stage);
	}
	*sink = kernel_stage_sink(recorder->kernel, *sink);
	TRY(jit_follower_create(&recorder->counters.events.items->attr, command, recorder->started, *sink,
				&recorder->jit));
	*sink = page_stage_sink(recorder->pages, jit_follower_sink(recorder->jit));
	*sink = mremap_stage_sink(recorder->moves, *sink);
	return NULL;
}

struct error *recorder_finish_stages(struct recorder *recorder, struct error *error)
{
	uint64_t overloaded = 0;

	if (!error)
		error = jit_follower_finish(recorder->jit, recorder->notes);
	if (!error)
		error = kernel_stage_finish(recorder->kernel);
	if (recorder->stage)
		error = first_error(error, unwind_stage_finish(recorder->stage, &overloaded));
	recorder->stage = NULL;
	recorder->overloaded += overloaded;
	if (!error && recorder->off_cpu)
		error = off_cpu_flush(recorder->off_cpu, recorder->drained_until, &recorder->outcome->totals,
				      recorder->notes);
	return error;
}

bool recorder_next_stream_is_due(void *context)
{
	struct recorder *recorder = context;
	const struct record_plan *plan = recorder->plan;

	if (plan->max_size && recorder->file_size >= plan->max_size) {
		recorder->outcome->reached_size = true;
		recorder->target.deadline = clock_now(CLOCK_MONOTONIC);
		return false;
	}
	if (!plan->live)
		return rotation_is_due(&recorder->rotation, recorder->file_size);
	recorder->next_fd = fd_passing_receive(recorder->plan->control_fd);
	return recorder->next_fd >= 0;
}

static struct error *pass_state(struct recorder *recorder, const struct buffer *state,
				struct record_sink sink)
{
	struct identities *identities = &recorder->identities;

	TRY(sink_take(&sink, state->bytes, state->size));
	if (recorder->plan->no_build_ids)
		return sink_end_round(&sink);
	TRY(recorder_start_identities(recorder));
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
	TRY(recorder_open_output(recorder->plan, &next));
	TRY(recorder_finish_file(recorder, totals));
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

struct error *recorder_turn_to_next_stream(void *context, const struct buffer *state,
					   struct record_sink *sink)
{
	struct recorder *recorder = context;

	recorder->drained_until = clock_now(recorder->sampling.clock);
	TRY(recorder_finish_stages(recorder, NULL));
	TRY(recorder->plan->live ? turn_to_next_pipe(recorder) : turn_to_next_file(recorder));

	size_t count;
	const struct followed_source *sources = jit_follower_sources(recorder->jit, &count);

	TRY(recorder->runtimes ? runtimes_clean_up(recorder->runtimes, sources, count) : NULL);
	jit_follower_destroy(recorder->jit);
	recorder->jit = NULL;
	writer_free(&recorder->writer);
	identities_free(&recorder->identities);
	recorder->identities = (struct identities){ .clock = recorder->plan->sampling.clock };
	recorder->events.count = 0;
	malloc_trim(0);
	TRY(recorder_start_writer(recorder));
	TRY(recorder_write_opening(recorder));
	TRY(writer_commit(&recorder->writer));
	TRY(output_link(&recorder->output));
	recorder_name_output(recorder);
	TRY(recorder_start_stages(recorder, 0, sink));
	return pass_state(recorder, state, *sink);
}
