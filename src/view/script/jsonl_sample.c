#include "engine/findings.h"
#include "view/jsonl_keys.h"
#include "view/sample_words.h"
#include "view/script/jsonl.h"

static void write_source(struct buffer *out, const struct frame_site *site)
{
	jsonl_text(out, "file", site->file);
	if (site->line)
		jsonl_unsigned(out, "line", site->line);
}

static void write_names(struct buffer *out, const struct frame *frame, const struct frame_site *site)
{
	jsonl_text(out, "symbol", site->symbol ? site->symbol : UNKNOWN_NAME);
	if (!site->symbol)
		jsonl_text(out, "unnamed", unnamed_name(frame->unnamed));
	else if (site == &frame->site)
		jsonl_unsigned(out, "symbol_offset", frame->symbol_offset);
	if (!site->symbol && frame_is_nameless(frame))
		jsonl_hex(out, "function_start", frame->symbol_start);
	jsonl_text(out, "dso", frame->key.object ? frame->key.object->path : NULL);
}

static void write_address(struct buffer *out)
{
	buffer_string(out, "\"ip\": \"0x");
	buffer_char(out, ADDRESS_HOLE);
	buffer_char(out, '"');
}

static void write_sampled(struct buffer *out, const struct frame *frame, const struct frame_style *style)
{
	(void)style;
	write_address(out);
	write_names(out, frame, &frame->site);
	write_source(out, frame_innermost(frame));
}

static void write_stacked(struct buffer *out, const struct frame *frame, const struct frame_style *style)
{
	(void)style;
	for (size_t i = 0; i <= frame->inlined_count; i++) {
		const struct frame_site *site = i < frame->inlined_count ? &frame->inlined[i] : &frame->site;

		jsonl_item_start(out, i, "{");
		write_address(out);
		write_names(out, frame, site);
		write_source(out, site);
		jsonl_bool(out, "inlined", site != &frame->site);
		buffer_char(out, '}');
	}
}

static const struct frame_style sampled_style = { write_sampled }, stacked_style = { write_stacked };

static void write_stack(struct script_writer *writer, const struct item *item)
{
	struct buffer *out = &writer->out;

	jsonl_array(out, "stack");
	for (size_t i = 0; i < item->depth; i++) {
		jsonl_item_start(out, i, "");
		frame_texts_append(writer->stacked, out, item->stack[i], &stacked_style);
	}
	buffer_char(out, ']');
	if (item->stack_end != UNWIND_COMPLETE)
		jsonl_text(out, "stack_end", unwind_end_text(item->stack_end)->name);
}

static void write_branch_end(struct script_writer *writer, struct located end)
{
	buffer_char(&writer->out, '{');
	frame_texts_append(writer->sampled, &writer->out, end, &sampled_style);
	buffer_char(&writer->out, '}');
}

static void write_branches(struct script_writer *writer, const struct item *item, const struct sample *sample)
{
	static const char *const speculations[] = { NULL, "wrong-path", "not-speculative", "correct-path" };
	static const char *const privileges[8] = { NULL, "user", "kernel", "hypervisor" };
	struct buffer *out = &writer->out;

	jsonl_array(out, "branches");
	for (size_t i = 0; i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);

		jsonl_item_start(out, i, "{\"from\": ");
		write_branch_end(writer, item->branches[2 * i]);
		jsonl_key(out, "to");
		write_branch_end(writer, item->branches[2 * i + 1]);
		if (branch.predicted || branch.mispredicted)
			jsonl_bool(out, "mispredicted", branch.mispredicted);
		jsonl_bool(out, "in_transaction", branch.in_transaction);
		jsonl_bool(out, "aborted", branch.aborted);
		if (branch.cycles)
			jsonl_unsigned(out, "cycles", branch.cycles);
		jsonl_text(out, "kind", branch_type_name(&branch));
		jsonl_text(out, "speculation", speculations[branch.speculation]);
		jsonl_text(out, "mode", privileges[branch.privilege]);
		if (i < sample->branch_counters.count)
			jsonl_hex(out, "counters", words_get(sample->branch_counters, i));
		buffer_char(out, '}');
	}
	buffer_char(out, ']');
	if (sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		jsonl_signed(out, "branch_index", (int64_t)sample->branch_hardware_index);
}

static void write_registers(struct buffer *out, const char *key, enum arch arch,
			    const struct sample_registers *registers)
{
	uint64_t mask = registers->mask;
	char room[REGISTER_NAME_SIZE];

	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	/* A 32-bit task on a 64-bit Arm kernel has the 32-bit machine's registers. */
	if (arch == ARCH_AARCH64 && registers->abi == PERF_SAMPLE_REGS_ABI_32 && !(mask >> 16))
		arch = ARCH_ARM;
	jsonl_key(out, key);
	buffer_char(out, '{');
	for (size_t i = 0; i < registers->values.count; i++, mask &= mask - 1) {
		jsonl_item_start(out, i, "\"");
		buffer_string(out, register_name(arch, __builtin_ctzll(mask), room));
		buffer_string(out, "\": ");
		json_hex(out, words_get(registers->values, i));
	}
	buffer_char(out, '}');
}

static uint64_t step_of(const struct item *item, const struct event *event)
{
	const struct counter_step *steps;

	for (size_t i = block_steps(item->block, item->offset, &steps); i--;)
		if (steps[i].event == event->index)
			return steps[i].step;
	return 0;
}

void jsonl_counters(struct script_writer *writer, const struct item *item,
		    const struct sample_counters *counters)
{
	const struct metadata *metadata = writer->context->engine->metadata;
	struct buffer *out = &writer->out;
	bool has_ids = counters->format & PERF_FORMAT_ID;

	jsonl_array(out, "read");
	for (size_t i = 0; i < counters->count; i++) {
		struct sample_counter counter = sample_counter(counters, i);
		const struct event *event = has_ids ? metadata_event_of_id(metadata, counter.id) : NULL;

		jsonl_item_start(out, i, "{\"value\": ");
		buffer_unsigned(out, counter.value);
		jsonl_text(out, "event", event ? event->name : NULL);
		if (has_ids)
			jsonl_unsigned(out, "id", counter.id);
		if (event && item->record.type == PERF_RECORD_SAMPLE)
			jsonl_unsigned(out, "period", step_of(item, event));
		if (counters->format & FORMAT_LOST)
			jsonl_unsigned(out, "lost", counter.lost);
		buffer_char(out, '}');
	}
	buffer_char(out, ']');
	if (counters->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		jsonl_unsigned(out, "time_enabled", counters->time_enabled);
	if (counters->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		jsonl_unsigned(out, "time_running", counters->time_running);
}

static void write_origin(struct buffer *out, const struct item *item, const struct sample *sample)
{
	uint64_t type = sample->event->attr.sample_type;

	jsonl_text(out, "comm", item->comm);
	if (type & PERF_SAMPLE_TID) {
		jsonl_signed(out, "pid", sample->pid);
		jsonl_signed(out, "tid", sample->tid);
	}
	if (type & PERF_SAMPLE_TIME)
		jsonl_unsigned(out, "time", sample->time);
	if (type & PERF_SAMPLE_CPU)
		jsonl_signed(out, "cpu", sample->cpu);
	if (type & PERF_SAMPLE_PERIOD || !sample->event->attr.freq)
		jsonl_unsigned(out, "period", sample->period);
	if (type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
		jsonl_unsigned(out, "id", sample->id);
	if (type & PERF_SAMPLE_STREAM_ID)
		jsonl_unsigned(out, "stream_id", sample->stream_id);
	jsonl_text(out, "mode", mode_name(sample->mode));
	if (item->record.misc & PERF_RECORD_MISC_EXACT_IP)
		jsonl_bool(out, "exact_ip", true);
}

static void write_memory_access(struct buffer *out, const struct sample *sample)
{
	uint64_t type = sample->event->attr.sample_type;

	if (type & PERF_SAMPLE_ADDR)
		jsonl_hex(out, "addr", sample->addr);
	if (type & PERF_SAMPLE_PHYS_ADDR)
		jsonl_hex(out, "phys_addr", sample->phys_addr);
	if (type & PERF_SAMPLE_DATA_SRC) {
		jsonl_key(out, "data_src");
		data_source_json(out, sample->data_source);
	}
	if (type & PERF_SAMPLE_WEIGHT_TYPE)
		jsonl_unsigned(out, "weight", sample->weight);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
		jsonl_unsigned(out, "ins_lat", sample->weight2);
		jsonl_unsigned(out, "retire_lat", sample->weight3);
	}
	if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
		jsonl_unsigned(out, "data_page_size", sample->data_page_size);
	if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
		jsonl_unsigned(out, "code_page_size", sample->code_page_size);
	if (type & PERF_SAMPLE_TRANSACTION) {
		jsonl_key(out, "transaction");
		transaction_json(out, sample->transaction);
	}
}

static void write_field(struct buffer *out, const struct tracepoint_field *field, struct cursor bytes)
{
	if (field->is_text) {
		json_string_sized(out, (const char *)bytes.at, bytes.left);
		return;
	}
	buffer_string(out, field->is_array ? "[" : "");
	for (size_t i = 0; bytes.left >= field->item_size; i++) {
		uint64_t value = tracepoint_number(field, &bytes);

		jsonl_item_start(out, i, "");
		if (field->is_pointer)
			json_hex(out, value);
		else if (field->is_signed)
			buffer_signed(out, (int64_t)value, 0);
		else
			buffer_unsigned(out, value);
	}
	buffer_string(out, field->is_array ? "]" : "");
}

static void write_fields(struct buffer *out, const struct tracepoint *tracepoint, struct sample_bytes payload)
{
	size_t written = 0;

	jsonl_key(out, "fields");
	buffer_char(out, '{');
	vector_for_each(field, &tracepoint->fields) {
		struct cursor bytes = tracepoint_bytes(tracepoint, field, payload);

		if (bytes.overrun)
			continue;
		jsonl_item_start(out, written++, "");
		json_string(out, field->name);
		buffer_string(out, ": ");
		write_field(out, field, bytes);
	}
	buffer_char(out, '}');
}

static void write_payloads(struct script_writer *writer, const struct item *item, const struct sample *sample)
{
	const struct script_context *context = writer->context;
	const struct tracepoint *tracepoint = context->events.items[item->event->index].tracepoint;
	uint64_t type = sample->event->attr.sample_type;
	struct buffer *out = &writer->out;

	if (type & PERF_SAMPLE_CGROUP) {
		jsonl_unsigned(out, "cgroup_id", sample->cgroup);
		jsonl_text(out, "cgroup", script_cgroup_path(context, sample->cgroup));
	}
	if (type & PERF_SAMPLE_READ)
		jsonl_counters(writer, item, &sample->counters);
	write_registers(out, "iregs", context->engine->metadata->arch, &sample->interrupt_registers);
	write_registers(out, "uregs", context->engine->metadata->arch, &sample->user_registers);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		write_branches(writer, item, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		jsonl_unsigned(out, "user_stack_size", sample->user_stack.size);
	if (type & PERF_SAMPLE_AUX)
		jsonl_bytes(out, "aux", sample->aux.bytes, sample->aux.size);
	if (type & PERF_SAMPLE_RAW)
		jsonl_bytes(out, "raw", sample->raw.bytes, sample->raw.size);
	if (type & PERF_SAMPLE_RAW && tracepoint)
		write_fields(out, tracepoint, sample->raw);
}

void jsonl_sample(struct script_writer *writer, const struct item *item)
{
	struct buffer *out = &writer->out;
	struct sample sample;

	if (!sample_decode(&item->record, item->event, &sample))
		return;
	jsonl_begin(out, "sample");
	jsonl_key(out, "event");
	buffer_string(out, writer->context->events.items[item->event->index].label);
	write_origin(out, item, &sample);
	if (event_samples(item->event, PERF_SAMPLE_IP)) {
		buffer_string(out, ", ");
		frame_texts_append(writer->sampled, out, (struct located){ sample.ip, .frame = item->frame },
				   &sampled_style);
	} else {
		jsonl_text(out, "symbol", UNKNOWN_NAME);
	}
	write_stack(writer, item);
	write_memory_access(out, &sample);
	write_payloads(writer, item, &sample);
	jsonl_end(out);
}
