#include "view/export/firefox.h"

#include <inttypes.h>

#include "analysis/hotspots/task_names.h"
#include "analysis/stacks/stack_list.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/combined.h"
#include "view/json.h"

/*
 * The tables are interners, whose rows are runs of 32-bit cells. NO_ID is a missing value.
 * These are the columns.
 */
enum {
	STACK_FRAME,
	STACK_PREFIX,
	STACK_CATEGORY,
	STACK_COLUMNS
};
enum {
	FRAME_ADDRESS,
	FRAME_DEPTH,
	FRAME_CATEGORY,
	FRAME_FUNCTION,
	FRAME_SYMBOL,
	FRAME_LINE,
	FRAME_COLUMNS
};
enum {
	FUNCTION_NAME,
	FUNCTION_RESOURCE,
	FUNCTION_FILE,
	FUNCTION_IS_JIT,
	FUNCTION_COLUMNS
};
enum {
	RESOURCE_LIB,
	RESOURCE_NAME,
	RESOURCE_COLUMNS
};
enum {
	SYMBOL_LIB,
	SYMBOL_ADDRESS,
	SYMBOL_NAME,
	SYMBOL_COLUMNS
};

struct track {
	struct interner strings, stacks, frames, functions, resources, symbols;
	MAP(uint32_t) first_frames; /* where a listed frame's rows start in `frame_rows`, plus 1 */
	u32_vector frame_rows;
};

struct row {
	uint64_t time, period;
	uint32_t track, stack; /* the track's first stack, and the sample's, in the list */
};

struct writer {
	const struct export_input *input;
	struct buffer *out;
	struct stack_list list;
	struct task_names names;
	struct span time;
	VECTOR(const struct object *) libs;
	u32_vector frame_libs; /* by listed frame; NO_ID for code that is in no binary */
	u32_vector stack_rows; /* by listed stack, in its track's table */
	VECTOR(struct row) rows; /* by track and time */
	struct buffer text, room;
};

static void track_free(struct track *track)
{
	interner_free(&track->strings);
	interner_free(&track->stacks);
	interner_free(&track->frames);
	interner_free(&track->functions);
	interner_free(&track->resources);
	interner_free(&track->symbols);
	map_free(&track->first_frames);
	vector_free(&track->frame_rows);
}

static void writer_free(struct writer *writer)
{
	stack_list_free(&writer->list);
	task_names_free(&writer->names);
	vector_free(&writer->libs);
	vector_free(&writer->frame_libs);
	vector_free(&writer->stack_rows);
	vector_free(&writer->rows);
	buffer_free(&writer->text);
	buffer_free(&writer->room);
}

static uint32_t add_row(struct writer *writer, struct interner *table, const void *row, size_t size)
{
	uint32_t id = interner_add(table, row, size);

	writer->out->failed |= id == NO_ID;
	return id;
}

static uint32_t add_string(struct writer *writer, struct track *track, const char *text)
{
	return text ? add_row(writer, &track->strings, text, strlen(text)) : NO_ID;
}

/* Category 0 is the format's default. */
static uint32_t category_of(const struct frame *frame)
{
	return 1 + frame_kind(frame);
}

/* Addresses count from the start of their library. The kernel's do not fit, and are left out. */
static struct error *add_frame(struct writer *writer, struct track *track, uint32_t number)
{
	const struct frame *frame = writer->list.frames.items[number];
	uint32_t lib = writer->frame_libs.items[number], resource = NO_ID, symbol = NO_ID, address = NO_ID;

	if (lib != NO_ID) {
		const uint32_t row[RESOURCE_COLUMNS] = { lib, add_string(writer, track,
									 frame_object_name(frame)) };

		resource = add_row(writer, &track->resources, row, sizeof(row));
	}
	if (lib != NO_ID && frame->key.offset < NO_ID &&
	    frame->key.offset >= max_u64(frame->symbol_offset, 1) && frame->function) {
		const uint32_t row[SYMBOL_COLUMNS] = { lib, frame->key.offset - frame->symbol_offset,
						       add_string(writer, track, frame->function) };

		address = frame->key.offset - frame->key.is_return;
		symbol = add_row(writer, &track->symbols, row, sizeof(row));
	}
	for (uint32_t depth = 0; depth <= frame->inlined_count; depth++) {
		const struct frame_site *site = frame_site_at(frame, depth);
		uint32_t name = add_string(writer, track, frame_function_at(frame, depth, &writer->room));
		const uint32_t function[FUNCTION_COLUMNS] = { name, resource,
							      add_string(writer, track, site->file),
							      frame_kind(frame) == CODE_JIT };
		const uint32_t row[FRAME_COLUMNS] = { address,
						      depth,
						      category_of(frame),
						      add_row(writer, &track->functions, function,
							      sizeof(function)),
						      symbol,
						      site->line ? site->line : NO_ID };

		TRY_ALLOC(vector_push(&track->frame_rows, add_row(writer, &track->frames, row, sizeof(row))));
	}
	return NULL;
}

static struct error *add_stack(struct writer *writer, struct track *track, uint32_t index)
{
	const struct listed_stack *stack = &writer->list.stacks.items[index];
	uint32_t prefix = NO_ID;

	for (uint32_t level = stack->entry->depth; level--;) {
		uint32_t number = stack_list_frame(&writer->list, stack, level);
		const struct frame *frame = writer->list.frames.items[number];
		uint32_t *first = map_put(&track->first_frames, &number);

		TRY_ALLOC(first);
		if (!*first) {
			*first = track->frame_rows.count + 1;
			TRY(add_frame(writer, track, number));
		}
		for (uint32_t depth = 0; depth <= frame->inlined_count; depth++) {
			const uint32_t row[STACK_COLUMNS] = { track->frame_rows.items[*first - 1 + depth],
							      prefix, category_of(frame) };

			prefix = add_row(writer, &track->stacks, row, sizeof(row));
		}
	}
	writer->stack_rows.items[index] = prefix;
	return NULL;
}

/* As the terminal shows it, with \xNN for what is not harmless, so that different names stay different. */
static void put_text(struct writer *writer, const char *before, const char *text)
{
	writer->text.size = 0;
	text_append(&writer->text, text);
	buffer_string(writer->out, before);
	json_string(writer->out, buffer_text(&writer->text));
	writer->out->failed |= writer->text.failed || writer->room.failed;
}

static void open_table(struct buffer *out, const char *name, size_t length)
{
	buffer_printf(out, ",\n\"%s\":{\"length\":%zu", name, length);
}

/* `missing` stands for NO_ID. With NULL for that, the cells are booleans. */
static void put_column(struct buffer *out, const char *name, const struct interner *table, int column,
		       const char *missing)
{
	buffer_printf(out, ",\"%s\":[", name);
	for (uint32_t id = 0; id < interner_count(table); id++) {
		uint32_t cell = ((const uint32_t *)interner_get(table, id).bytes)[column];

		buffer_string(out, id ? "," : "");
		if (!missing)
			buffer_string(out, cell ? "true" : "false");
		else if (cell == NO_ID)
			buffer_string(out, missing);
		else
			buffer_unsigned(out, cell);
	}
	buffer_char(out, ']');
}

static void put_constant(struct buffer *out, const char *name, const struct interner *table,
			 const char *value)
{
	buffer_printf(out, ",\"%s\":[", name);
	for (uint32_t id = 0; id < interner_count(table); id++) {
		buffer_string(out, id ? "," : "");
		buffer_string(out, value);
	}
	buffer_char(out, ']');
}

static void put_tables(struct buffer *out, const struct track *track)
{
	open_table(out, "stackTable", interner_count(&track->stacks));
	put_column(out, "frame", &track->stacks, STACK_FRAME, "null");
	put_column(out, "prefix", &track->stacks, STACK_PREFIX, "null");
	put_column(out, "category", &track->stacks, STACK_CATEGORY, "null");
	put_constant(out, "subcategory", &track->stacks, "0");
	buffer_char(out, '}');

	open_table(out, "frameTable", interner_count(&track->frames));
	put_column(out, "address", &track->frames, FRAME_ADDRESS, "-1");
	put_column(out, "inlineDepth", &track->frames, FRAME_DEPTH, "null");
	put_column(out, "category", &track->frames, FRAME_CATEGORY, "null");
	put_constant(out, "subcategory", &track->frames, "0");
	put_column(out, "func", &track->frames, FRAME_FUNCTION, "null");
	put_column(out, "nativeSymbol", &track->frames, FRAME_SYMBOL, "null");
	put_constant(out, "innerWindowID", &track->frames, "0");
	put_constant(out, "implementation", &track->frames, "null");
	put_column(out, "line", &track->frames, FRAME_LINE, "null");
	put_constant(out, "column", &track->frames, "null");
	buffer_char(out, '}');

	open_table(out, "funcTable", interner_count(&track->functions));
	put_column(out, "name", &track->functions, FUNCTION_NAME, "null");
	put_column(out, "isJS", &track->functions, FUNCTION_IS_JIT, NULL);
	put_constant(out, "relevantForJS", &track->functions, "false");
	put_column(out, "resource", &track->functions, FUNCTION_RESOURCE, "-1");
	put_column(out, "fileName", &track->functions, FUNCTION_FILE, "null");
	put_constant(out, "lineNumber", &track->functions, "null");
	put_constant(out, "columnNumber", &track->functions, "null");
	buffer_char(out, '}');

	open_table(out, "resourceTable", interner_count(&track->resources));
	put_column(out, "lib", &track->resources, RESOURCE_LIB, "null");
	put_column(out, "name", &track->resources, RESOURCE_NAME, "null");
	put_constant(out, "host", &track->resources, "null");
	put_constant(out, "type", &track->resources, "1"); /* a library */
	buffer_char(out, '}');

	open_table(out, "nativeSymbols", interner_count(&track->symbols));
	put_column(out, "libIndex", &track->symbols, SYMBOL_LIB, "null");
	put_column(out, "address", &track->symbols, SYMBOL_ADDRESS, "null");
	put_column(out, "name", &track->symbols, SYMBOL_NAME, "null");
	put_constant(out, "functionSize", &track->symbols, "null");
	buffer_char(out, '}');

	open_table(out, "markers", 0);
	buffer_string(
		out,
		",\"data\":[],\"name\":[],\"startTime\":[],\"endTime\":[],\"phase\":[],\"category\":[]}");
}

static void put_millionths(struct buffer *out, uint64_t value)
{
	buffer_unsigned(out, value / MILLISECOND);
	buffer_char(out, '.');
	buffer_unsigned_padded(out, value % MILLISECOND, 6, '0');
}

/* Samples without a time are taken to be a millisecond apart. */
static uint64_t time_of(const struct writer *writer, const struct row *row, const struct row *first)
{
	return row->time	    ? row->time - writer->time.first
	       : writer->time.first ? 0
				    : (uint64_t)(row - first) * MILLISECOND;
}

/* Where periods differ, a time weighs in milliseconds, and any other period in mean periods. */
static void put_weights(struct writer *writer, const struct event *event, const struct row *first,
			const struct row *end)
{
	struct weight total = writer->list.totals.items[event->index];
	double mean = (double)total.period / (double)total.samples;
	bool is_time = event_counts_time(event), even = true;
	struct buffer *out = writer->out;

	for (const struct row *row = first; row < end; row++)
		even &= (double)row->period == mean;
	if (writer->input->weight == WEIGH_SAMPLES || (even && (event_counts_cpu_time(event) || !is_time))) {
		buffer_string(out, ",\"weightType\":\"samples\",\"weight\":null");
		return;
	}
	buffer_printf(out, ",\"weightType\":\"%s\",\"weight\":[", is_time ? "tracing-ms" : "samples");
	for (const struct row *row = first; row < end; row++) {
		buffer_string(out, row > first ? "," : "");
		put_millionths(out, is_time ? row->period
					    : (uint64_t)((double)row->period / mean * MILLISECOND + 0.5));
	}
	buffer_char(out, ']');
}

static void put_samples(struct writer *writer, const struct event *event, const struct row *first,
			const struct row *end)
{
	struct buffer *out = writer->out;

	open_table(out, "samples", end - first);
	buffer_string(out, ",\"stack\":[");
	for (const struct row *row = first; row < end; row++) {
		buffer_string(out, row > first ? "," : "");
		buffer_unsigned(out, writer->stack_rows.items[row->stack]);
	}
	buffer_string(out, "],\"time\":[");
	for (const struct row *row = first; row < end; row++) {
		buffer_string(out, row > first ? "," : "");
		put_millionths(out, time_of(writer, row, first));
	}
	buffer_char(out, ']');
	put_weights(writer, event, first, end);
	buffer_char(out, '}');
}

/* Where a tid alone would not be unique, it is a text with the host or the event. */
static void put_identity(struct writer *writer, const struct profile_context *context,
			 const struct event *event)
{
	const struct engine *engine = writer->input->engine;
	const char *host = engine_host_count(engine) > 1 ? engine_host(engine, context->host) : NULL;
	bool names_event = writer->list.sampled_events > 1;
	struct buffer *room = &writer->room;
	char task[TASK_NAME_SIZE];

	room->size = 0;
	buffer_string(room, task_name(task_names_thread(&writer->names, context->host, context->tid),
				      context->tid, task));
	if (names_event)
		buffer_printf(room, " (%s)", event->name);
	put_text(writer, "{\"name\":", buffer_text(room));
	room->size = 0;
	buffer_printf(room, "%s%s%s",
		      task_name(task_names_process(&writer->names, context->host, context->pid), context->pid,
				task),
		      host ? " on " : "", host ? host : "");
	put_text(writer, ",\"processName\":", buffer_text(room));
	room->size = 0;
	buffer_printf(room, "%d%s%s", context->pid, host ? "@" : "", host ? host : "");
	put_text(writer, ",\"pid\":", buffer_text(room));
	room->size = 0;
	buffer_printf(room, "%d%s%s", context->tid, host ? "@" : "", host ? host : "");
	if (names_event)
		buffer_printf(room, ".%u", event->index);
	if (host || names_event)
		put_text(writer, ",\"tid\":", buffer_text(room));
	else
		buffer_printf(writer->out, ",\"tid\":%d", context->tid);
	buffer_printf(writer->out, ",\"isMainThread\":%s",
		      context->pid == context->tid &&
				      event->index == writer->list.stacks.items->entry->context->event
			      ? "true"
			      : "false");
}

static bool same_track(const struct listed_stack *first, const struct listed_stack *second)
{
	const struct profile_context *a = first->entry->context, *b = second->entry->context;

	return a->event == b->event && a->host == b->host && a->pid == b->pid && a->tid == b->tid;
}

static struct error *put_track(struct writer *writer, const struct row *first, const struct row *end)
{
	CLEANUP(track_free) struct track track = { 0 };
	const struct listed_stack *stacks = writer->list.stacks.items;
	const struct profile_context *context = stacks[first->track].entry->context;
	const struct event *event = writer->input->engine->metadata->events.items[context->event];
	struct buffer *out = writer->out;

	for (uint32_t i = first->track;
	     i < writer->list.stacks.count && same_track(&stacks[first->track], &stacks[i]); i++)
		TRY(add_stack(writer, &track, i));
	TRY_ALLOC(!out->failed);
	put_identity(writer, context, event);
	buffer_string(out,
		      ",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
		      "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[]");
	put_samples(writer, event, first, end);
	put_tables(out, &track);
	buffer_string(out, ",\n\"stringArray\":[");
	for (uint32_t id = 0; id < interner_count(&track.strings); id++)
		put_text(writer, id ? "," : "", interner_get(&track.strings, id).bytes);
	buffer_string(out, "]}");
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(a->track, b->track);

	order = order ? order : COMPARE(a->time, b->time);
	order = order ? order : COMPARE(a->stack, b->stack);
	return order ? order : COMPARE(a->period, b->period);
}

static struct error *sort_samples(struct writer *writer)
{
	const struct stack_list *list = &writer->list;
	u32_vector *tracks = &writer->stack_rows; /* which is not in use yet */

	TRY_ALLOC(vector_resize(tracks, list->stacks.count));
	for (uint32_t i = 1; i < list->stacks.count; i++)
		tracks->items[i] = same_track(&list->stacks.items[i - 1], &list->stacks.items[i])
					   ? tracks->items[i - 1]
					   : i;
	vector_for_each(sample, &writer->input->profile->samples) {
		uint32_t stack = list->stack_numbers.items[sample->entry];

		if (stack != NO_ID)
			TRY_ALLOC(vector_push(&writer->rows, (struct row){ sample->time, sample->period,
									   tracks->items[stack], stack }));
	}
	vector_sort(&writer->rows, compare_rows);
	return NULL;
}

/* Breakpad reads the first 16 bytes of a build-id as a little-endian GUID, and adds an age of 0. */
static void put_lib(struct writer *writer, const struct object *object)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct build_id *id = &object->identity.build_id;
	char text[BUILD_ID_TEXT_SIZE];

	put_text(writer, writer->libs.count > 1 ? ",\n{\"name\":" : "\n{\"name\":", object->name);
	put_text(writer, ",\"debugName\":", object->name);
	put_text(writer, ",\"path\":", object->path);
	put_text(writer, ",\"debugPath\":", object->path);
	put_text(writer, ",\"arch\":",
		 writer->input->engine->metadata->arch_name ? writer->input->engine->metadata->arch_name
							    : "");
	buffer_string(writer->out, ",\"breakpadId\":\"");
	for (size_t i = 0; i < sizeof(order); i++)
		buffer_printf(writer->out, "%02X", id->bytes[order[i]]);
	if (id->size)
		buffer_printf(writer->out, "0\",\"codeId\":\"%s\"}", build_id_format(id, text));
	else
		buffer_string(writer->out, "0\",\"codeId\":null}");
}

static struct error *put_libs(struct writer *writer)
{
	buffer_string(writer->out, ",\n\"libs\":[");
	vector_for_each(frame, &writer->list.frames) {
		const struct object *object = (*frame)->key.object;
		bool in_binary = object && object->kind == OBJECT_BINARY && !(*frame)->key.jit;

		if (in_binary && (!writer->libs.count ||
				  stack_list_compare_objects(*vector_last(&writer->libs), object))) {
			TRY_ALLOC(vector_push(&writer->libs, object));
			put_lib(writer, object);
		}
		TRY_ALLOC(vector_push(&writer->frame_libs, in_binary ? writer->libs.count - 1 : NO_ID));
	}
	buffer_char(writer->out, ']');
	return NULL;
}

/* The mean period of the first event that counts CPU time, or else a millisecond. */
static uint64_t interval_of(const struct writer *writer)
{
	vector_for_each(event, &writer->input->engine->metadata->events) {
		struct weight total = writer->list.totals.items[(*event)->index];

		if (total.period && event_counts_cpu_time(*event))
			return max_u64(total.period / total.samples, 1);
	}
	return MILLISECOND;
}

static void put_meta(struct writer *writer, const char *title)
{
	const struct engine *engine = writer->input->engine;
	struct buffer *out = writer->out;

	put_text(writer, "{\"meta\":{\"product\":", title);
	buffer_string(out,
		      ",\"version\":29,\"preprocessedProfileVersion\":48,\"processType\":0,\"stackwalk\":1,"
		      "\"symbolicated\":true,\"markerSchema\":[],\"importedFrom\":\"sonde\","
		      "\"usesOnlyOneStackType\":false,\"doesNotUseFrameImplementation\":true,"
		      "\"sourceCodeIsNotOnSearchfox\":true,\"categories\":["
		      "{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
		      "{\"name\":\"Native\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
		      "{\"name\":\"Kernel\",\"color\":\"blue\",\"subcategories\":[\"Other\"]},"
		      "{\"name\":\"JIT\",\"color\":\"green\",\"subcategories\":[\"Other\"]}],\"interval\":");
	put_millionths(out, interval_of(writer));
	buffer_string(out, ",\"startTime\":");
	put_millionths(out, writer->time.first ? engine_wall_time(engine, writer->time.first) : 0);
	if (engine->metadata->cpu_description)
		put_text(writer, ",\"CPUName\":", engine->metadata->cpu_description);
	buffer_char(out, '}');
}

struct error *firefox_write(const struct export_input *input, struct buffer *out)
{
	CLEANUP(writer_free) struct writer writer = { input, out };

	TRY(stack_list_build(&writer.list, input->engine, input->profile));
	TRY(task_names_build(&writer.names, input->engine, input->profile));
	TRY(sort_samples(&writer));
	writer.time = profile_time_span(input->engine, input->profile, writer.list.stack_numbers.items);
	TRY(export_title(input, &writer.room));
	put_meta(&writer, buffer_text(&writer.room));
	TRY(put_libs(&writer));
	buffer_string(out, ",\n\"threads\":[");
	for (size_t first = 0, end = 0; first < writer.rows.count; first = end) {
		while (end < writer.rows.count &&
		       writer.rows.items[end].track == writer.rows.items[first].track)
			end++;
		buffer_string(out, first ? ",\n" : "\n");
		TRY(put_track(&writer, writer.rows.items + first, writer.rows.items + end));
	}
	buffer_string(out, "]}\n");
	return NULL;
}
