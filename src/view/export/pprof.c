#include "view/export/pprof.h"

#include <stdio.h>

#include "analysis/stacks/stack_list.h"
#include "base/text.h"
#include "query/columns/task.h"

/* The numbers of the fields in profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT
};
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};

/* The frames of one object, which are neighbours in the list. */
struct mapping_span {
	uint32_t first, end;
	uint64_t id, samples;
	bool is_program;
};

struct writer {
	const struct export_input *input;
	struct stack_list list;
	struct interner strings, functions;
	VECTOR(struct mapping_span) mappings;
	struct buffer *profile;
	struct buffer message, inner, text, value;
};

static void writer_free(struct writer *writer)
{
	stack_list_free(&writer->list);
	interner_free(&writer->strings);
	interner_free(&writer->functions);
	vector_free(&writer->mappings);
	buffer_free(&writer->value);
	buffer_free(&writer->message);
	buffer_free(&writer->inner);
	buffer_free(&writer->text);
}

static void put_varint(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_char(out, (char)(value | 0x80));
	buffer_char(out, (char)value);
}

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	put_varint(out, field << 3);
	put_varint(out, value);
}

static void put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, size);
	buffer_append(out, bytes, size);
}

/* Leaves `message` empty. */
static void put_message(struct buffer *out, unsigned field, struct buffer *message)
{
	put_bytes(out, field, message->bytes, message->size);
	out->failed |= message->failed;
	message->size = 0;
}

/* A string must be UTF-8, and pprof prints it on a terminal as it is. NULL is the empty one. */
static uint32_t string_of(struct writer *writer, const char *text)
{
	writer->text.size = 0;
	text_append(&writer->text, text ? text : "");

	const char *harmless = buffer_text(&writer->text);
	uint32_t id = interner_add(&writer->strings, harmless, strlen(harmless));

	writer->profile->failed |= id == NO_ID || writer->text.failed;
	return id;
}

static void put_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
	put_number(&writer->message, TYPE_NAME, string_of(writer, name));
	put_number(&writer->message, TYPE_UNIT, string_of(writer, unit));
	put_message(writer->profile, field, &writer->message);
}

/* Stores of profiles know CPU time as cpu/nanoseconds. */
static void put_types(struct writer *writer)
{
	const struct dictionary *dictionary = writer->input->profile->dictionary;
	uint32_t opening = profile_first_event(writer->input->profile);
	bool first = true, has_cpu = false;

	if (opening >= dictionary->events.count || !writer->input->admitted->totals.items[opening].samples)
		opening = 0;

	put_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
	vector_for_each(each, &dictionary->events) {
		const struct event *event = *each;
		struct weight total = writer->input->admitted->totals.items[event->index];
		const char *name = !has_cpu && event_counts_cpu_time(event) ? "cpu" : event->name;
		const char *unit = event_unit_name(event) ?: "count";

		if (!total.samples)
			continue;
		has_cpu |= event_counts_cpu_time(event);
		put_type(writer, PROFILE_SAMPLE_TYPE, name, unit);
		if (!first || event->index < opening)
			continue;
		put_type(writer, PROFILE_PERIOD_TYPE, name, unit);
		put_number(writer->profile, PROFILE_PERIOD, total.period / total.samples);
		put_number(writer->profile, PROFILE_DEFAULT_TYPE,
			   string_of(writer, total.period && writer->input->weight != WEIGH_SAMPLES
						     ? name
						     : "samples"));
		first = false;
	}
}

static void put_label(struct writer *writer, const char *key, const char *text)
{
	put_number(&writer->inner, LABEL_KEY, string_of(writer, key));
	put_number(&writer->inner, LABEL_TEXT, string_of(writer, text));
	put_message(&writer->message, SAMPLE_LABEL, &writer->inner);
}

/* As text, since pprof scales and rounds a number. */
static void put_id_label(struct writer *writer, const char *key, int32_t id)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", id);
	if (id != -1)
		put_label(writer, key, text);
}

static void put_column_label(struct writer *writer, const struct column *column,
			     const struct profile_entry *entry)
{
	/* Every sample has these already. */
	if (column == HOST_COLUMN || column == PID_COLUMN || column == TID_COLUMN)
		return;
	writer->value.size = 0;
	if (column_append_value(&writer->value, column, writer->input->profile, entry))
		put_label(writer, column->name, buffer_text(&writer->value));
	writer->profile->failed |= writer->value.failed;
}

static void put_sample(struct writer *writer, const struct listed_stack *stack)
{
	const struct profile *profile = writer->input->profile;
	const struct profile_context *context = stack->entry->context;
	const struct admitted *admitted = writer->input->admitted;
	char scratch[TASK_NAME_SIZE];

	for (uint32_t level = 0; level < stack->entry->depth; level++)
		put_varint(&writer->inner, stack_list_frame(&writer->list, stack, level) + 1);
	put_message(&writer->message, SAMPLE_LOCATIONS, &writer->inner);
	put_varint(&writer->inner, stack->weight.samples);
	for (uint32_t event = 0; event < admitted->totals.count; event++)
		if (admitted->totals.items[event].samples)
			put_varint(&writer->inner,
				   event == context->event ? min_u64(stack->weight.period, INT64_MAX) : 0);
	put_message(&writer->message, SAMPLE_VALUES, &writer->inner);
	put_label(writer, "thread", task_name(stack->comm, context->tid, scratch));
	put_id_label(writer, "pid", context->pid);
	put_id_label(writer, "tid", context->tid);
	put_label(writer, "host", profile_host(profile, context->host));
	if (admitted->sampled_events > 1)
		put_label(writer, "event", profile_event(profile, context->event)->name);
	for (size_t i = 0; i < writer->input->groups.count; i++)
		put_column_label(writer, writer->input->groups.items[i], stack->entry);
	put_message(writer->profile, PROFILE_SAMPLE, &writer->message);
}

/*
 * A binary is taken to be mapped at 0, so its addresses are file offsets and the same in every process. That
 * of a caller lies in its call instruction.
 */
static uint64_t address_of(const struct frame *frame)
{
	uint64_t address = frame->key.offset + (frame->key.jit ? frame->key.jit->range.start : 0);

	return frame_has_address(frame) ? address - (frame->key.is_return && address) : 0;
}

static uint64_t function_of(struct writer *writer, const char *name, const char *file)
{
	uint32_t key[2] = { string_of(writer, name) };

	key[1] = string_of(writer, file);

	uint32_t id = interner_add(&writer->functions, key, sizeof(key));

	writer->profile->failed |= id == NO_ID;
	return (uint64_t)id + 1;
}

/* Code in no known function has no lines, so that whoever has its binary can still name it. */
static void put_location(struct writer *writer, uint32_t number, uint64_t mapping)
{
	const struct frame *frame = writer->list.frames.items[number];
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	put_number(&writer->message, LOCATION_ID, number + 1);
	put_number(&writer->message, LOCATION_MAPPING, mapping);
	put_number(&writer->message, LOCATION_ADDRESS, address_of(frame));
	for (uint32_t depth = frame->function ? frame->inlined_count + 1 : 0; depth--;) {
		const struct source_location *location = frame_location_at(frame, depth);

		put_number(&writer->inner, LINE_FUNCTION,
			   function_of(writer, frame_function_at(frame, depth, &scratch), location->file));
		put_number(&writer->inner, LINE_NUMBER, location->line);
		put_message(&writer->message, LOCATION_LINE, &writer->inner);
	}
	put_message(writer->profile, PROFILE_LOCATION, &writer->message);
	writer->profile->failed |= scratch.failed;
}

static void put_mapping(struct writer *writer, const struct mapping_span *span)
{
	const struct frame *const *frames = writer->list.frames.items;
	const struct object *object = frames[span->first]->key.object;
	struct buffer *message = &writer->message;
	uint64_t start = UINT64_MAX, limit = 0;
	bool has_names = false, has_lines = false;
	char build_id[BUILD_ID_TEXT_SIZE];

	for (uint32_t i = span->first; i < span->end; i++) {
		start = min_u64(start, address_of(frames[i]));
		limit = max_u64(limit, saturating_add(address_of(frames[i]), 1));
		has_names |= frames[i]->function != NULL;
		has_lines |= frames[i]->location.line != 0;
	}
	start &= ~(uint64_t)0xfff;
	put_number(message, MAPPING_ID, span->id);
	put_number(message, MAPPING_START, start);
	put_number(message, MAPPING_LIMIT, limit);
	put_number(message, MAPPING_OFFSET, object->has_file_offsets ? start : 0);
	put_number(message, MAPPING_FILE, string_of(writer, object->path));
	put_number(message, MAPPING_BUILD_ID,
		   string_of(writer, build_id_format(&object->identity.build_id, build_id)));
	put_number(message, MAPPING_HAS_FUNCTIONS, has_names);
	put_number(message, MAPPING_HAS_FILES, has_lines);
	put_number(message, MAPPING_HAS_LINES, has_lines);
	put_number(message, MAPPING_HAS_INLINES, has_lines && writer->input->inlines);
	put_message(writer->profile, PROFILE_MAPPING, message);
}

/* pprof takes the first mapping for the program. */
static int compare_mappings(const void *left, const void *right)
{
	const struct mapping_span *a = left, *b = right;
	int order = COMPARE(b->is_program, a->is_program);

	order = order ? order : COMPARE(b->samples, a->samples);
	return order ? order : COMPARE(a->first, b->first);
}

static struct error *put_code(struct writer *writer)
{
	const struct object *last = NULL;

	for (uint32_t i = 0; i < writer->list.frames.count; i++) {
		const struct frame *frame = writer->list.frames.items[i];
		const struct object *object = frame->key.object;

		if (!object) {
			put_location(writer, i, 0);
			continue;
		}
		if (!last || stack_list_compare_objects(last, object))
			TRY_ALLOC(vector_push(
				&writer->mappings,
				(struct mapping_span){ i, .is_program = frame->kind == CODE_NATIVE &&
									object->is_program }));
		last = object;
		vector_last(&writer->mappings)->end = i + 1;
		vector_last(&writer->mappings)->samples += frame->samples;
	}
	vector_sort(&writer->mappings, compare_mappings);
	vector_for_each(span, &writer->mappings) {
		span->id = span - writer->mappings.items + 1;
		put_mapping(writer, span);
		for (uint32_t i = span->first; i < span->end; i++)
			put_location(writer, i, span->id);
	}
	for (uint32_t id = 0; id < interner_count(&writer->functions); id++) {
		const uint32_t *key = interner_get(&writer->functions, id).bytes;

		put_number(&writer->message, FUNCTION_ID, id + 1);
		put_number(&writer->message, FUNCTION_NAME, key[0]);
		put_number(&writer->message, FUNCTION_FILE, key[1]);
		put_message(writer->profile, PROFILE_FUNCTION, &writer->message);
	}
	return NULL;
}

struct error *pprof_write(const struct export_input *input, struct stream *stream)
{
	CLEANUP(writer_free) struct writer writer = { input, .profile = &stream->buffer };

	TRY(stack_list_build(&writer.list, input->admitted));

	struct span time = profile_time_span(input->profile, writer.list.stack_numbers.items);

	string_of(&writer, "");
	put_types(&writer);
	vector_for_each(stack, &writer.list.stacks) {
		put_sample(&writer, stack);
		TRY(stream_spill(stream));
	}
	TRY(put_code(&writer));
	put_number(writer.profile, PROFILE_TIME,
		   time.first ? time.first + input->profile->dictionary->info.wall_offset : 0);
	put_number(writer.profile, PROFILE_DURATION, time.last - time.first);
	put_number(writer.profile, PROFILE_COMMENT, string_of(&writer, input->title));
	for (uint32_t id = 0; id < interner_count(&writer.strings); id++) {
		struct interned string = interner_get(&writer.strings, id);

		put_bytes(writer.profile, PROFILE_STRING, string.bytes, string.size);
	}
	return NULL;
}
