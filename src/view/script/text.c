#include "view/script/text.h"

#include "base/text.h"
#include "engine/kernel_names.h"
#include "engine/wall_object.h"
#include "view/sample_words.h"
#include "view/script/places.h"
#include "view/script/records.h"
#include "view/script/start.h"

enum {
	NUMBER_WIDTH = 16,
	PERIOD_WIDTH = 10,
	DATA_SOURCE_WIDTH = 88,
	REGISTER_NAME_WIDTH = 5
};

bool script_text_names_data(const struct event *event, uint64_t fields)
{
	uint64_t config = event->attr.config;

	return fields & FIELD_ADDR && fields & (FIELD_SYM | FIELD_DSO) &&
	       event->attr.type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static void write_trace(struct script_writer *writer, const struct item *item, const struct sample *sample,
			const struct tracepoint *tracepoint)
{
	struct kernel_view view = { writer->context->engine, item->moment };

	tracepoint_text(writer->context->tracepoints, tracepoint, sample->raw, kernel_namer_of(&view),
			&writer->out);
}

static void write_thread_state(struct script_writer *writer, const struct sample *sample)
{
	CLEANUP(buffer_free) struct buffer object = { 0 };
	struct buffer *out = &writer->out;
	struct wall_sample wall;

	if (!wall_sample_read(sample, &wall))
		return;
	buffer_printf(out, "%s, %s stack", thread_state_name(wall.state),
		      wall.origin == STACK_NONE ? "no" : stack_origin_name(wall.origin));
	if (wall.state != THREAD_BLOCKED)
		return;
	wall_object_append(&object, writer->context->engine, sample, &wall);
	buffer_printf(out, ", %s%s", wait_kind_name(wall.wait_kind), object.size ? ": " : "");
	text_append(out, buffer_text(&object));
}

static void write_memory_access(struct buffer *out, const struct item *item, const struct sample *sample,
				uint64_t fields)
{
	if (fields & FIELD_ADDR)
		buffer_hex_padded(out, sample->addr, NUMBER_WIDTH, ' ');
	if (item->data_frame && script_text_names_data(sample->event, fields))
		script_place_names(out, item->data_frame, fields);
	if (fields & FIELD_DATA_SRC) {
		buffer_hex_padded(out, sample->data_source, NUMBER_WIDTH, ' ');

		size_t start = out->size;

		buffer_char(out, ' ');
		data_source_text(out, sample->data_source);
		buffer_repeat(out, ' ', DATA_SOURCE_WIDTH - (ptrdiff_t)(out->size - start));
	}
	if (fields & FIELD_WEIGHT)
		buffer_unsigned_padded(out, sample->weight, NUMBER_WIDTH, ' ');
	if (fields & FIELD_INS_LAT)
		buffer_unsigned_padded(out, sample->weight2, NUMBER_WIDTH, ' ');
	if (fields & FIELD_RETIRE_LAT)
		buffer_unsigned_padded(out, sample->weight3, NUMBER_WIDTH, ' ');
}

static void write_registers(struct buffer *out, enum arch arch, const struct sample_registers *registers)
{
	uint64_t mask = registers->mask;
	char scratch[REGISTER_NAME_SIZE];

	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	buffer_string(out, " ABI:");
	buffer_unsigned(out, registers->abi);
	buffer_char(out, ' ');
	for (size_t i = 0; i < registers->values.count; i++, mask &= mask - 1) {
		const char *name = register_name(arch, __builtin_ctzll(mask), scratch);
		bool capitals = arch == ARCH_X86_64 || arch == ARCH_I386;

		buffer_repeat(out, ' ', REGISTER_NAME_WIDTH - (ptrdiff_t)strlen(name));
		for (; *name; name++)
			buffer_char(out, (char)(capitals && *name >= 'a' ? *name - 'a' + 'A' : *name));
		buffer_string(out, ":0x");
		buffer_hex(out, words_get(registers->values, i));
		buffer_char(out, ' ');
	}
}

static void write_page_size(struct buffer *out, uint64_t size)
{
	static const char units[] = "BKMG";
	size_t unit = 0;

	buffer_char(out, ' ');
	if (!size) {
		buffer_string(out, "N/A");
		return;
	}
	for (; size >= 1024 && units[unit + 1]; unit++)
		size /= 1024;
	buffer_unsigned(out, size);
	buffer_char(out, units[unit]);
}

static void write_after_code(struct script_writer *writer, const struct item *item,
			     const struct sample *sample, uint64_t fields)
{
	struct buffer *out = &writer->out;
	enum arch arch = engine_metadata(writer->context->engine)->arch;

	if (fields & FIELD_IREGS)
		write_registers(out, arch, &sample->interrupt_registers);
	if (fields & FIELD_UREGS)
		write_registers(out, arch, &sample->user_registers);
	if (fields & FIELDS_OF_BRANCHES)
		script_branches(out, item, sample, fields);
	if (fields & FIELDS_OF_CODE)
		script_code_instruction(out, &writer->context->code, item->frame, fields);
	if (fields & FIELD_PHYS_ADDR)
		buffer_hex_padded(out, sample->phys_addr, NUMBER_WIDTH, ' ');
	if (fields & FIELD_DATA_PAGE_SIZE)
		write_page_size(out, sample->data_page_size);
	if (fields & FIELD_CODE_PAGE_SIZE)
		write_page_size(out, sample->code_page_size);
}

/* `event` is the sample's own, or one whose counter it carries. */
static void write_sample(struct script_writer *writer, const struct item *item, const struct sample *sample,
			 struct script_event event, uint64_t period)
{
	struct line_start start = { item->comm,	 sample->tid, sample->pid,
				    sample->tid, sample->cpu, sample->time };
	struct buffer *out = &writer->out;
	uint64_t fields = event.fields;

	if (!fields)
		return;
	script_line_start(writer, &event, &item->record, &start);
	if (fields & FIELD_PERIOD) {
		buffer_unsigned_padded(out, period, PERIOD_WIDTH, ' ');
		buffer_char(out, ' ');
	}
	if (fields & FIELD_EVENT) {
		buffer_string(out, event.label);
		buffer_string(out, ": ");
	}
	if (fields & FIELD_TRACE && event.tracepoint)
		write_trace(writer, item, sample, event.tracepoint);
	else if (fields & FIELD_TRACE)
		write_thread_state(writer, sample);
	write_memory_access(out, item, sample, fields);
	if (fields & FIELD_CGROUP) {
		const char *path =
			metadata_cgroup_path(engine_metadata(writer->context->engine), sample->cgroup);

		buffer_char(out, ' ');
		text_append(out, path ? path : "unknown");
	}
	if (fields & FIELD_IP && event.with_stack)
		script_stack(writer, item, fields);
	else if (fields & FIELD_IP)
		script_sampled_place(writer, (struct located){ sample->ip, .frame = item->frame }, fields);
	write_after_code(writer, item, sample, fields);
	buffer_char(out, '\n');
	if (fields & FIELDS_OF_CODE)
		script_code_source(out, &writer->context->code, item->frame, fields);
}

bool script_text_shows(const struct script_context *context, const struct item *item)
{
	const struct counter_step *steps;

	if (item->record.type != PERF_RECORD_SAMPLE)
		return script_shows_record(context, item);
	if (!event_samples_counters(item->event))
		return context->events.items[item->event->index].fields;
	for (size_t i = block_steps(item->block, item->offset, &steps); i--;)
		if (steps[i].step && context->events.items[steps[i].event].fields)
			return true;
	return false;
}

void script_text_item(struct script_writer *writer, const struct item *item)
{
	const struct script_event *events = writer->context->events.items;
	const struct counter_step *steps;
	struct sample sample;

	if (item->record.type != PERF_RECORD_SAMPLE) {
		if (script_shows_record(writer->context, item))
			script_record(writer, item);
		return;
	}
	if (!sample_decode(&item->record, item->event, &sample))
		return;
	if (LIKELY(!event_samples_counters(item->event))) {
		write_sample(writer, item, &sample, events[item->event->index], sample.period);
		return;
	}
	for (size_t i = 0, count = block_steps(item->block, item->offset, &steps); i < count; i++) {
		struct script_event event = events[steps[i].event];

		event.with_stack = events[item->event->index].with_stack;
		/* The payload is that of the sample's own event. */
		if (steps[i].event != item->event->index)
			event.tracepoint = NULL;
		if (steps[i].step)
			write_sample(writer, item, &sample, event, steps[i].step);
	}
}
