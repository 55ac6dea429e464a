/*
 * The stage that adds a capture to each hit whose function has values that the kernel does not sample. The
 * breakpoint has stopped the thread (record/breakpoints/stops.h), which goes on at the end of the pass.
 */
#include "base/clock.h"
#include "record/breakpoints/state.h"
#include "record/breakpoints/stops.h"
#include "record/capture/stopped.h"

struct capture_stage {
	struct stage base;
	struct breakpoints *breakpoints;
	struct buffer log;
	struct value_scratch scratch;
};

static struct error *prepare(void *state)
{
	struct capture_stage *stage = state;
	const struct breakpoint_request *request = stage->base.context->plan->breakpoints;

	stage->base.is_unneeded = !request || !request->capture;
	stage->breakpoints = stage_find(&stage->base, &breakpoints_stage);
	return NULL;
}

static struct error *start(void *state)
{
	struct capture_stage *stage = state;
	const struct capture_request *request = stage->breakpoints->request->capture;
	CLEANUP(buffer_free) struct buffer chunk = { 0 };

	buffer_append(&chunk,
		      &(struct capture_request_chunk){ request->max_string, request->expression_count,
						       request->with_members },
		      sizeof(struct capture_request_chunk));
	for (size_t i = 0; i < request->expression_count; i++)
		buffer_append(&chunk, request->expressions[i], strlen(request->expressions[i]) + 1);
	TRY_ALLOC(!chunk.failed);
	encode_chunk(&stage->base.context->opening, CHUNK_CAPTURE_REQUEST, CAPTURE_VERSION, chunk.bytes,
		     chunk.size);
	return NULL;
}

static enum frame_fault entry_value(void *state, struct entry_query query, uint64_t *value)
{
	return frame_state_register(state, query.register_number, value) ? FAULT_ENTRY_VALUE : FAULT_NONE;
}

/* The values themselves are dropped. What it took to read them stays in the capture. */
static struct error *read_values(struct capture_stage *stage, const struct planned_entry *entry,
				 uint64_t address, struct frame_state *state, struct capture *capture)
{
	const struct call_plan *plan = entry->plan;
	bool is_entry = address == entry->address;
	const struct call_values *values = is_entry ? &plan->at_entry : &plan->at_exit;
	struct location_frame frame = { state, .bias = entry->bias, .entry_value = entry_value,
					.context = state };
	struct value_reading reading;

	call_plan_set_frame(plan, is_entry ? plan->routine->entry.value + entry->bias : address, capture,
			    &frame);
	for (uint32_t i = 0; i < values->count; i++)
		TRY(call_value_read(&values->items[i],
				    &(struct hit_state){ plan->image, &frame, capture, plan->max_string },
				    &stage->scratch, &reading));
	return NULL;
}

/* Which call a return belongs to is decided later, so the results of all functions are read there. */
static struct error *fill_log(struct capture_stage *stage, const struct breakpoint_process *process,
			      const struct sample *sample, size_t room)
{
	const struct frame_convention *convention = frame_convention(arch_native());
	/* A later stage may cut the stack copy, so anything beyond what stays goes into the capture. */
	struct frame_state state = { .stack = sample->user_stack.bytes,
				     .stack_size =
					     min_u64(sample->user_stack.size, SAMPLING_ARGUMENTS_COPY) };
	struct stopped_thread thread = { sample->tid };
	struct capture_source source = { remote_memory_of_task(sample->tid), stopped_thread_vector, &thread };
	bool is_entry = false;

	frame_state_take_registers(&state, convention, sample->user_registers.mask,
				   sample->user_registers.values.bytes);
	state.stack_start = state.registers[convention->stack_pointer];
	if (!stopped_thread_is_at(&thread, &state))
		return NULL;

	struct capture capture = capture_begin(&source, &stage->log, room);

	TRY_ALLOC(!stage->log.failed);
	vector_for_each(entry, &process->planned)
		is_entry |= entry->address == sample->ip;
	vector_for_each(entry, &process->planned)
		if (is_entry ? entry->address == sample->ip : entry->plan->at_exit.needs_stop)
			TRY(read_values(stage, entry, sample->ip, &state, &capture));
	TRY_ALLOC(!stage->log.failed);
	return NULL;
}

/* Leaves the log empty unless the record is a hit at which the thread stands. */
static struct error *take_sample(struct capture_stage *stage, const struct record *record)
{
	struct breakpoints *breakpoints = stage->breakpoints;
	const struct event *event = stage->base.context->metadata.events.items[breakpoints->event];
	size_t room = (PERF_MAX_RECORD_SIZE - record->size) & ~7UL;
	struct sample sample;

	if (!slot_context_owns(&breakpoints->tree.context, record, event) ||
	    !sample_decode(record, event, &sample) || sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_64 ||
	    !room)
		return NULL;

	const struct breakpoint_process *process = stops_await(&breakpoints->tree, &sample);

	if (!process)
		return NULL;
	TRY(fill_log(stage, process, &sample, room));
	hit_budget_charge_stop(&breakpoints->budget, clock_now(CLOCK_MONOTONIC) - sample.time);
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	struct capture_stage *stage = state;
	struct buffer *out = &stage->base.out;
	const uint8_t *kept = records;

	for (struct record record = { 0 };
	     stage->breakpoints->tree.has_stops && records_next(records, size, &record);) {
		struct perf_event_header header = { record.type, record.misc };

		stage->log.size = 0;
		TRY(record.type == PERF_RECORD_SAMPLE ? take_sample(stage, &record) : NULL);
		if (!stage->log.size)
			continue;
		TRY(stage_send(&stage->base, kept, record.bytes - kept));
		kept = record.bytes + record.size;
		header.size = record.size + stage->log.size;
		buffer_append(out, &header, sizeof(header));
		buffer_append(out, record.bytes + sizeof(header), record.size - sizeof(header));
		buffer_append(out, stage->log.bytes, stage->log.size);
		TRY(stage_flush(&stage->base));
	}
	return stage_send(&stage->base, kept, (const uint8_t *)records + size - kept);
}

static void destroy(void *state)
{
	struct capture_stage *stage = state;

	buffer_free(&stage->log);
	value_scratch_free(&stage->scratch);
}

const struct stage_ops capture_stage = { sizeof(struct capture_stage), .prepare = prepare, .start = start,
					 .take = take, .destroy = destroy };
