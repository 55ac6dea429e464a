/* What every sample has is written with a `struct json` that is local, which the compiler then folds away. */
#include "engine/findings.h"
#include "engine/wall_object.h"
#include "view/sample_words.h"
#include "view/script/jsonl.h"

static void write_address(struct json *json)
{
	/* The hole takes the place of the one digit, which is before the closing quote. */
	json_hex(json, "ip", 0);
	if (!json->out->failed)
		json->out->bytes[json->out->size - 2] = ADDRESS_HOLE;
}

static void write_frame(struct json *json, const struct frame *frame, const struct source_location *location,
			const struct source_location *source)
{
	json_text(json, "symbol", location->symbol ? location->symbol : UNKNOWN_NAME);
	if (!location->symbol)
		json_text(json, "unnamed", unnamed_name(frame->unnamed));
	else if (location == &frame->location && frame_has_address(frame) && !frame->is_inlined)
		json_unsigned(json, "symbol_offset", frame->symbol_offset);
	if (!location->symbol && frame_is_nameless(frame))
		json_hex(json, "function_start", frame->symbol_start);
	json_text(json, "dso", frame->key.object ? frame->key.object->path : NULL);
	json_text(json, "language", frame->language);
	json_text(json, "file", source->file);
	json_nonzero(json, "line", source->line);
}

/* Members for an object that is open. */
static void write_sampled(struct buffer *out, const struct frame *frame, const struct frame_style *style)
{
	struct json json = { out };

	(void)style;
	write_address(&json);
	write_frame(&json, frame, &frame->location, frame_innermost(frame));
}

/* Items for an array that is open. */
static void write_stacked(struct buffer *out, const struct frame *frame, const struct frame_style *style)
{
	struct json json = { out };

	(void)style;
	for (size_t i = 0; i <= frame->inlined_count; i++) {
		const struct source_location *location =
			i < frame->inlined_count ? &frame->inlined[i] : &frame->location;

		json_object(&json, NULL);
		if (frame_has_address(frame))
			write_address(&json);
		write_frame(&json, frame, location, location);
		json_bool(&json, "inlined", location != &frame->location || frame->is_inlined);
		json_end(&json);
	}
}

static const struct frame_style sampled_style = { write_sampled }, stacked_style = { write_stacked };

static void write_stack(struct buffer *out, struct script_writer *writer, const struct item *item)
{
	struct json json = { out };

	json_array(&json, NULL);
	for (size_t i = 0; i < item->depth; i++)
		frame_texts_append(writer->stacked, json_value(&json, NULL), item->stack[i], &stacked_style);
	json_end(&json);
}

static void write_branch_end(struct json *json, const char *key, struct script_writer *writer,
			     struct located end)
{
	json_object(json, key);
	frame_texts_append(writer->sampled, json_value(json, NULL), end, &sampled_style);
	json_end(json);
}

static void write_branches(struct json *json, struct script_writer *writer, const struct item *item,
			   const struct sample *sample)
{
	static const char *const speculations[] = { NULL, "wrong-path", "not-speculative", "correct-path" };
	static const char *const privileges[8] = { NULL, "user", "kernel", "hypervisor" };

	json_array(json, "branches");
	for (size_t i = 0; i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);

		json_object(json, NULL);
		write_branch_end(json, "from", writer, item->branches[2 * i]);
		write_branch_end(json, "to", writer, item->branches[2 * i + 1]);
		if (branch.predicted || branch.mispredicted)
			json_bool(json, "mispredicted", branch.mispredicted);
		json_bool(json, "in_transaction", branch.in_transaction);
		json_bool(json, "aborted", branch.aborted);
		json_nonzero(json, "cycles", branch.cycles);
		json_text(json, "kind", branch_type_name(&branch));
		json_text(json, "speculation", speculations[branch.speculation]);
		json_text(json, "mode", privileges[branch.privilege]);
		if (i < sample->branch_counters.count)
			json_hex(json, "counters", words_get(sample->branch_counters, i));
		json_end(json);
	}
	json_end(json);
	if (sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		json_signed(json, "branch_index", (int64_t)sample->branch_hardware_index);
}

static void write_registers(struct json *json, const char *key, enum arch arch,
			    const struct sample_registers *registers)
{
	uint64_t mask = registers->mask;
	char scratch[REGISTER_NAME_SIZE];

	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	/* A 32-bit task on a 64-bit Arm kernel has the 32-bit machine's registers. */
	if (arch == ARCH_AARCH64 && registers->abi == PERF_SAMPLE_REGS_ABI_32 && !(mask >> 16))
		arch = ARCH_ARM;
	json_object(json, key);
	for (size_t i = 0; i < registers->values.count; i++, mask &= mask - 1)
		json_hex(json, register_name(arch, __builtin_ctzll(mask), scratch),
			 words_get(registers->values, i));
	json_end(json);
}

static uint64_t step_of(const struct item *item, const struct event *event)
{
	const struct counter_step *steps;

	for (size_t i = block_steps(item->block, item->offset, &steps); i--;)
		if (steps[i].event == event->index)
			return steps[i].step;
	return 0;
}

void jsonl_counters(struct json *json, const struct script_context *context, const struct item *item,
		    const struct sample_counters *counters)
{
	const struct metadata *metadata = engine_metadata(context->engine);
	bool has_ids = counters->format & PERF_FORMAT_ID;

	json_array(json, "read");
	for (size_t i = 0; i < counters->count; i++) {
		struct sample_counter counter = sample_counter(counters, i);
		const struct event *event = has_ids ? metadata_event_of_id(metadata, counter.id) : NULL;

		json_object(json, NULL);
		json_unsigned(json, "value", counter.value);
		json_text(json, "event", event ? event->name : NULL);
		if (has_ids)
			json_unsigned(json, "id", counter.id);
		if (event && item->record.type == PERF_RECORD_SAMPLE)
			json_unsigned(json, "period", step_of(item, event));
		if (counters->format & FORMAT_LOST)
			json_unsigned(json, "lost", counter.lost);
		json_end(json);
	}
	json_end(json);
	if (counters->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		json_unsigned(json, "time_enabled", counters->time_enabled);
	if (counters->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		json_unsigned(json, "time_running", counters->time_running);
}

static void write_origin(struct buffer *out, const char *label, const struct item *item,
			 const struct sample *sample)
{
	uint64_t type = sample->event->attr.sample_type;
	struct json json = { out };

	buffer_string(json_value(&json, NULL), label);
	json_text(&json, "comm", item->comm);
	if (type & PERF_SAMPLE_TID) {
		json_signed(&json, "pid", sample->pid);
		json_signed(&json, "tid", sample->tid);
	}
	if (type & PERF_SAMPLE_TIME)
		json_unsigned(&json, "time", sample->time);
	if (type & PERF_SAMPLE_CPU)
		json_signed(&json, "cpu", sample->cpu);
	if (type & PERF_SAMPLE_PERIOD || !sample->event->attr.freq)
		json_unsigned(&json, "period", sample->period);
	if (type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
		json_unsigned(&json, "id", sample->id);
	if (type & PERF_SAMPLE_STREAM_ID)
		json_unsigned(&json, "stream_id", sample->stream_id);
	json_text(&json, "mode", mode_name(sample->mode));
	if (item->record.misc & PERF_RECORD_MISC_EXACT_IP)
		json_bool(&json, "exact_ip", true);
}

static void write_memory_access(struct json *json, const struct sample *sample)
{
	uint64_t type = sample->event->attr.sample_type;

	if (type & PERF_SAMPLE_ADDR)
		json_hex(json, "addr", sample->addr);
	if (type & PERF_SAMPLE_PHYS_ADDR)
		json_hex(json, "phys_addr", sample->phys_addr);
	if (type & PERF_SAMPLE_DATA_SRC)
		data_source_json(json, "data_src", sample->data_source);
	if (type & PERF_SAMPLE_WEIGHT_TYPE)
		json_unsigned(json, "weight", sample->weight);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
		json_unsigned(json, "ins_lat", sample->weight2);
		json_unsigned(json, "retire_lat", sample->weight3);
	}
	if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
		json_unsigned(json, "data_page_size", sample->data_page_size);
	if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
		json_unsigned(json, "code_page_size", sample->code_page_size);
	if (type & PERF_SAMPLE_TRANSACTION)
		transaction_json(json, "transaction", sample->transaction);
}

static void write_field(struct json *json, const struct tracepoint_field *field, struct cursor bytes)
{
	if (field->is_text) {
		json_text_sized(json, NULL, (const char *)bytes.at, bytes.left);
		return;
	}
	if (field->is_array)
		json_array(json, NULL);
	while (bytes.left >= field->item_size) {
		uint64_t value = tracepoint_number(field, &bytes);

		if (field->is_pointer)
			json_hex(json, NULL, value);
		else if (field->is_signed)
			json_signed(json, NULL, (int64_t)value);
		else
			json_unsigned(json, NULL, value);
	}
	if (field->is_array)
		json_end(json);
}

static void write_fields(struct json *json, const struct tracepoint *tracepoint, struct sample_bytes payload)
{
	json_object(json, "fields");
	vector_for_each(field, &tracepoint->fields) {
		struct cursor bytes = tracepoint_bytes(tracepoint, field, payload);

		if (bytes.overrun)
			continue;
		json_escaped_key(json, field->name);
		write_field(json, field, bytes);
	}
	json_end(json);
}

static void write_payloads(struct json *json, struct script_writer *writer, const struct item *item,
			   const struct sample *sample)
{
	const struct script_context *context = writer->context;
	const struct tracepoint *tracepoint = context->events.items[item->event->index].tracepoint;
	uint64_t type = sample->event->attr.sample_type;

	if (type & PERF_SAMPLE_CGROUP) {
		json_unsigned(json, "cgroup_id", sample->cgroup);
		json_text(json, "cgroup",
			  metadata_cgroup_path(engine_metadata(context->engine), sample->cgroup));
	}
	if (type & PERF_SAMPLE_READ)
		jsonl_counters(json, context, item, &sample->counters);
	write_registers(json, "iregs", engine_metadata(context->engine)->arch, &sample->interrupt_registers);
	write_registers(json, "uregs", engine_metadata(context->engine)->arch, &sample->user_registers);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		write_branches(json, writer, item, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		json_unsigned(json, "user_stack_size", sample->user_stack.size);
	if (type & PERF_SAMPLE_AUX)
		json_bytes(json, "aux", sample->aux.bytes, sample->aux.size);
	if (type & PERF_SAMPLE_RAW && !event_is_wall(sample->event))
		json_bytes(json, "raw", sample->raw.bytes, sample->raw.size);
	if (type & PERF_SAMPLE_RAW && tracepoint)
		write_fields(json, tracepoint, sample->raw);
}

static void write_wall(struct json *json, const struct script_writer *writer, const struct sample *sample)
{
	CLEANUP(buffer_free) struct buffer object = { 0 };
	struct wall_sample wall;

	if (!wall_sample_read(sample, &wall))
		return;
	json_text(json, "state", thread_state_name(wall.state));
	json_text(json, "stack_origin", stack_origin_name(wall.origin));
	if (wall.state != THREAD_BLOCKED)
		return;
	json_text(json, "wait_kind", wait_kind_name(wall.wait_kind));
	wall_object_append(&object, writer->context->engine, sample, &wall);
	json_text(json, "wait_object", object.size ? buffer_text(&object) : NULL);
}

void jsonl_sample(struct script_writer *writer, const struct item *item)
{
	struct json json = { &writer->out };
	struct sample sample;

	if (!sample_decode(&item->record, item->event, &sample))
		return;
	json_object(&json, NULL);
	write_origin(json_value(&json, NULL), writer->context->events.items[item->event->index].label, item,
		     &sample);
	if (event_samples(item->event, PERF_SAMPLE_IP))
		frame_texts_append(writer->sampled, json_value(&json, NULL),
				   (struct located){ sample.ip, .frame = item->frame }, &sampled_style);
	else
		json_text(&json, "symbol", UNKNOWN_NAME);
	write_stack(json_value(&json, "stack"), writer, item);
	if (item->stack_end != UNWIND_COMPLETE)
		json_text(&json, "stack_end", unwind_end_text(item->stack_end)->name);
	write_wall(&json, writer, &sample);
	write_memory_access(&json, &sample);
	write_payloads(&json, writer, item, &sample);
	json_finish(&json);
}
