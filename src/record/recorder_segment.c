/* One segment of a recording, from its header to its trailer, and the switch to the next file or pipe. */
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/recorder_state.h"
#include "record/system/tracefs.h"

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
	if (recorder->context.plan->for_analysis)
		output_take_free_name(&recorder->output);
	else
		output_publish(&recorder->output, recorder->context.notes);
}

static struct error *start_writer(struct recorder *recorder)
{
	struct stage_context *context = &recorder->context;
	const struct record_plan *plan = context->plan;
	clockid_t clock = plan->sampling.clock;
	const char *name = strcmp(plan->output, "-") != 0 ? plan->output : "the recording";
	struct writer_destination destination = { recorder->output.fd, name, recorder->output.is_pipe,
						  recorder->signals.stop_fd };

	context->header = (struct writer_header){
		.events = context->events.items,
		.event_count = context->events.count,
		.machine = machine_describe(&context->machine),
		.clock = { clock, clock_resolution(clock), clock_now(clock), clock_now(CLOCK_REALTIME) },
		.version = "sonde " SONDE_VERSION,
		.command_line = plan->command_line,
		.topology = recorder->topology.features,
		.compression_level = plan->compression_level,
		/* A stage needed it to tell its own events apart, which the file does not have. */
		.drops_identifier = context->events.count == 1 && context->sampling.identifier &&
				    !plan->sampling.identifier && !plan->sampling.wall &&
				    !(scope_attaches(&plan->scope) && !plan->sampling.no_inherit),
	};
	TRY(tracefs_describe(&plan->events, true, &context->header.tracing_data));
	TRY(tracefs_describe(&plan->events, false, &context->header.brief_tracing_data));
	return writer_start(&recorder->writer, destination, &context->header);
}

struct error *recorder_start_segment(struct recorder *recorder, struct stage *from)
{
	struct stage_context *context = &recorder->context;
	const struct counter *first = context->counters.events.items;
	struct record_stamp stamp = { first->attr.sample_type, context->target.pid, context->target.pid,
				      .id = first->ids.items[0] };
	struct buffer *opening = &context->opening;

	TRY(start_writer(recorder));
	TRY(chain_call(from, STAGE_OP(start)));
	if (context->plan->scope.kind == SCOPE_COMMAND && context->target.waiting)
		encode_comm(opening, "sonde-exec", &stamp);
	if (recorder->copy_limit.limit)
		encode_chunk(opening, CHUNK_COPY_LIMIT, COPY_LIMIT_VERSION, &recorder->copy_limit,
			     sizeof(recorder->copy_limit));
	TRY_ALLOC(!opening->failed);
	if (context->window)
		return window_start_segment(context->window, opening);
	return writer_append(&recorder->writer, opening->bytes, opening->size);
}

struct error *recorder_finish_file(struct recorder *recorder)
{
	const struct stage_context *context = &recorder->context;
	const struct drain_totals *totals = &context->outcome->totals;
	CLEANUP(buffer_free) struct buffer table = { 0 };
	struct writer_trailer trailer = { totals->first_sample_time, totals->last_sample_time, &table,
					  &context->trailer_chunks };

	build_ids_encode(&context->build_ids, &table);
	/* The stream has the same ids, so the table can be left out. */
	if (table.failed)
		buffer_free(&table);

	struct error *error = writer_finish(&recorder->writer, &trailer);

	context->outcome->size = recorder->writer.written;
	return error;
}

void recorder_free_segment(struct recorder *recorder)
{
	struct stage_context *context = &recorder->context;

	writer_free(&recorder->writer);
	buffer_free(&context->header.tracing_data);
	buffer_free(&context->header.brief_tracing_data);
	buffer_free(&context->opening);
	buffer_free(&context->trailer_chunks);
	map_free(&context->build_ids.paths);
	context->started = 0;
}

static struct error *switch_pipe(struct recorder *recorder, struct stage *from)
{
	TRY(writer_commit(&recorder->writer));
	/* The old segment ends only once no descriptor leads to its pipe. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	close(recorder->output.fd);
	recorder->output.fd = recorder->next_fd;
	fcntl(recorder->output.fd, F_SETFL, O_NONBLOCK);
	return chain_call(from, STAGE_OP(conclude));
}

static struct error *switch_file(struct recorder *recorder, struct stage *from)
{
	struct stage_context *context = &recorder->context;
	struct drain_totals *totals = &context->outcome->totals;
	CLEANUP(output_close) struct output next = { 0 };

	/* If there can be no next file, this one is finished as the last. */
	TRY(output_restore(&recorder->output, context->notes));
	TRY(rotation_retire(&recorder->rotation, &recorder->output));
	TRY(recorder_open_output(context->plan, &next));
	TRY(recorder_finish_file(recorder));
	TRY(chain_call(from, STAGE_OP(conclude)));
	if (context->plan->rotation.announce)
		context->plan->rotation.announce(recorder->output.path);
	output_close(&recorder->output);
	recorder->output = next;
	next = (struct output){ 0 };
	context->outcome->earlier_files++;
	totals->first_sample_time = totals->last_sample_time = 0;
	recorder->file_size = 0;
	counters_pass_loss(&context->counters);
	return NULL;
}

struct error *recorder_next_segment(struct recorder *recorder, struct stage *from)
{
	struct stage_context *context = &recorder->context;

	context->stopped = clock_now(context->sampling.clock);
	TRY(chain_call_all(from, STAGE_OP(finish), NULL));
	if (context->window)
		TRY(chain_call(from, STAGE_OP(conclude)));
	else
		TRY(context->plan->live ? switch_pipe(recorder, from) : switch_file(recorder, from));
	TRY(chain_call(&recorder->head, STAGE_OP(restart)));
	recorder_free_segment(recorder);
	malloc_trim(0);
	TRY(recorder_start_segment(recorder, from));
	if (context->window)
		return NULL;
	TRY(writer_commit(&recorder->writer));
	TRY(output_link(&recorder->output));
	recorder_name_output(recorder);
	return NULL;
}
