#include "view/export/firefox.h"

#include "analysis/stacks/prefix_tree.h"
#include "analysis/stacks/stack_list.h"
#include "base/clock.h"
#include "profile/task_names.h"
#include "view/export/firefox_meta.h"
#include "view/export/firefox_states.h"

enum {
	MAX_MARKERS = 200000,
	/* Samples of wall-time are cut into this many rows over the whole time, unless that adds more than
	 * the second. */
	ROWS_OVER_TIME = 1000,
	MAX_ADDED_ROWS = 200000
};

/*
 * The tables are interners, whose rows are runs of 32-bit cells. NO_ID is a missing value.
 * These are the columns.
 */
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
	FUNCTION_IS_SCRIPT,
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
	struct prefix_tree stacks; /* of rows in `frames` */
	struct interner strings, frames, functions, resources, symbols;
	MAP(uint32_t) first_frames; /* where a listed frame's rows start in `frame_rows`, plus 1 */
	u32_vector frame_rows;
};

struct row {
	uint64_t time, period;
	uint32_t track, stack; /* the track's first stack, and the sample's, in the list */
};

struct writer {
	const struct export_input *input;
	struct stream *stream;
	struct json json;
	struct stack_list list;
	struct task_names names;
	struct span time;
	VECTOR(const struct object *) libs;
	u32_vector frame_libs; /* by listed frame; NO_ID for code that is in no binary */
	u32_vector stack_rows; /* by listed stack, in its track's table */
	VECTOR(struct row) rows; /* by track and time */
	struct firefox_states states;
	struct track *track; /* that is being written */
	struct buffer scratch;
};

static void track_free(struct track *track)
{
	interner_free(&track->strings);
	prefix_tree_free(&track->stacks);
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
	firefox_states_free(&writer->states);
	buffer_free(&writer->scratch);
}

static uint32_t add_row(struct writer *writer, struct interner *table, const void *row, size_t size)
{
	uint32_t id = interner_add(table, row, size);

	writer->json.out->failed |= id == NO_ID;
	return id;
}

static uint32_t add_string(struct writer *writer, struct track *track, const char *text)
{
	return text ? add_row(writer, &track->strings, text, strlen(text)) : NO_ID;
}

/* Category 0 is the format's default. */
static uint32_t category_of(const struct frame *frame)
{
	return frame->kind == CODE_LABEL ? 0 : 1 + frame->kind;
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
		const struct source_location *location = frame_location_at(frame, depth);
		uint32_t name = add_string(writer, track, frame_function_at(frame, depth, &writer->scratch));
		const uint32_t function[FUNCTION_COLUMNS] = { name, resource,
							      add_string(writer, track, location->file),
							      frame->kind == CODE_JIT || frame->language };
		const uint32_t row[FRAME_COLUMNS] = { address,
						      depth,
						      category_of(frame),
						      add_row(writer, &track->functions, function,
							      sizeof(function)),
						      symbol,
						      location->line ? location->line : NO_ID };

		TRY_ALLOC(vector_push(&track->frame_rows, add_row(writer, &track->frames, row, sizeof(row))));
	}
	return NULL;
}

/* The profiler colours a sample by its innermost frame, so a thread that does not run has a copy of that. */
static uint32_t frame_in_state(struct writer *writer, struct track *track, uint32_t frame,
			       enum thread_state state)
{
	uint32_t row[FRAME_COLUMNS];

	if (frame == NO_ID || (state != THREAD_RUNNABLE && state != THREAD_BLOCKED))
		return frame;
	memcpy(row, interner_get(&track->frames, frame).bytes, sizeof(row));
	row[FRAME_CATEGORY] = state == THREAD_RUNNABLE ? FIREFOX_RUNNABLE : FIREFOX_BLOCKED;
	return add_row(writer, &track->frames, row, sizeof(row));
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
			uint32_t row = track->frame_rows.items[*first - 1 + depth];

			if (!level && depth == frame->inlined_count)
				row = frame_in_state(writer, track, row,
						     wall_class_of(writer->list.profile, stack->entry).state);
			prefix = prefix_tree_add(&track->stacks, prefix, row);
			TRY_ALLOC(prefix != NO_ID);
		}
	}
	writer->stack_rows.items[index] = prefix;
	return NULL;
}

/* A column of the format. `literal` stands for NO_ID; with NULL for that, the cells are booleans. */
struct table_column {
	const char *name;
	int cell; /* or CONSTANT, for `literal` in every row */
	const char *literal;
};

/* clang-format off */
#define CONSTANT (-1)

static const struct table_column frame_columns[] = {
	{ "address", FRAME_ADDRESS, "-1" }, { "inlineDepth", FRAME_DEPTH, "null" },
	{ "category", FRAME_CATEGORY, "null" }, { "subcategory", CONSTANT, "0" },
	{ "func", FRAME_FUNCTION, "null" }, { "nativeSymbol", FRAME_SYMBOL, "null" },
	{ "innerWindowID", CONSTANT, "0" }, { "implementation", CONSTANT, "null" },
	{ "line", FRAME_LINE, "null" }, { "column", CONSTANT, "null" }, { 0 } };
static const struct table_column function_columns[] = {
	{ "name", FUNCTION_NAME, "null" }, { "isJS", FUNCTION_IS_SCRIPT }, { "relevantForJS", CONSTANT, "false" },
	{ "resource", FUNCTION_RESOURCE, "-1" }, { "fileName", FUNCTION_FILE, "null" },
	{ "lineNumber", CONSTANT, "null" }, { "columnNumber", CONSTANT, "null" }, { 0 } };
static const struct table_column resource_columns[] = {
	{ "lib", RESOURCE_LIB, "null" }, { "name", RESOURCE_NAME, "null" }, { "host", CONSTANT, "null" },
	{ "type", CONSTANT, "1" /* a library */ }, { 0 } };
static const struct table_column symbol_columns[] = {
	{ "libIndex", SYMBOL_LIB, "null" }, { "address", SYMBOL_ADDRESS, "null" }, { "name", SYMBOL_NAME, "null" },
	{ "functionSize", CONSTANT, "null" }, { 0 } };
static const struct table_column marker_columns[] = {
	{ "data" }, { "name" }, { "startTime" }, { "endTime" }, { "phase" }, { "category" }, { 0 } };
/* clang-format on */

static void put_table(struct json *json, const char *name, const struct interner *table,
		      const struct table_column *column)
{
	json_object(json, name);
	json_unsigned(json, "length", interner_count(table));
	for (; column->name; column++) {
		json_array(json, column->name);
		for (uint32_t id = 0; id < interner_count(table); id++) {
			uint32_t cell =
				column->cell == CONSTANT
					? NO_ID
					: ((const uint32_t *)interner_get(table, id).bytes)[column->cell];

			if (!column->literal)
				json_bool(json, NULL, cell);
			else if (cell == NO_ID)
				buffer_string(json_value(json, NULL), column->literal);
			else
				json_unsigned(json, NULL, cell);
		}
		json_end(json);
	}
	json_end(json);
}

/* This table can have a row for each frame of each stack, so it alone leaves in pieces. */
static struct error *put_stacks(struct writer *writer, const struct track *track)
{
	static const char *const names[] = { "frame", "prefix", "category", "subcategory" };
	struct json *json = &writer->json;

	json_object(json, "stackTable");
	json_unsigned(json, "length", track->stacks.nodes.count);
	for (size_t column = 0; column < ARRAY_SIZE(names); column++) {
		json_array(json, names[column]);
		vector_for_each(stack, &track->stacks.nodes) {
			const uint32_t *frame = interner_get(&track->frames, stack->item).bytes;
			const uint32_t cells[] = { stack->item, stack->parent, frame[FRAME_CATEGORY], 0 };

			if (cells[column] == NO_ID)
				json_null(json, NULL);
			else
				json_unsigned(json, NULL, cells[column]);
			TRY(stream_spill(writer->stream));
		}
		json_end(json);
	}
	json_end(json);
	return NULL;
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
	struct weight total = writer->input->admitted->totals.items[event->index];
	double mean = (double)total.period / (double)total.samples;
	bool is_time = event_counts_time(event), even = true;
	struct json *json = &writer->json;

	for (const struct row *row = first; row < end; row++)
		even &= (double)row->period == mean;
	if (writer->input->weight == WEIGH_SAMPLES ||
	    (even && !event_is_wall(event) && (event_counts_cpu_time(event) || !is_time))) {
		json_text(json, "weightType", "samples");
		json_null(json, "weight");
		return;
	}
	json_text(json, "weightType", is_time ? "tracing-ms" : "samples");
	json_array(json, "weight");
	for (const struct row *row = first; row < end; row++)
		firefox_put_millionths(json, NULL,
				       is_time ? row->period
					       : (uint64_t)((double)row->period / mean * MILLISECOND + 0.5));
	json_end(json);
}

static void put_samples(struct writer *writer, const struct event *event, const struct row *first,
			const struct row *end)
{
	struct json *json = &writer->json;

	json_object(json, "samples");
	json_unsigned(json, "length", end - first);
	json_array(json, "stack");
	for (const struct row *row = first; row < end; row++)
		json_unsigned(json, NULL, writer->stack_rows.items[row->stack]);
	json_end(json);
	json_array(json, "time");
	for (const struct row *row = first; row < end; row++)
		firefox_put_millionths(json, NULL, time_of(writer, row, first));
	json_end(json);
	put_weights(writer, event, first, end);
	json_end(json);
}

/* Where a tid alone would not be unique, it is a text with the host or the event. */
static void put_identity(struct writer *writer, const struct profile_context *context,
			 const struct event *event)
{
	const struct profile *profile = writer->input->profile;
	const char *host = profile_host_count(profile) > 1 ? profile_host(profile, context->host) : NULL;
	bool names_event = writer->input->admitted->sampled_events > 1;
	struct buffer *scratch = &writer->scratch;
	struct json *json = &writer->json;
	char task[TASK_NAME_SIZE];

	scratch->size = 0;
	buffer_string(scratch, task_name(task_names_thread(&writer->names, context->host, context->tid),
					 context->tid, task));
	if (names_event)
		buffer_printf(scratch, " (%s)", event->name);
	json_display_text(json, "name", buffer_text(scratch));
	scratch->size = 0;
	buffer_printf(scratch, "%s%s%s",
		      task_name(task_names_process(&writer->names, context->host, context->pid), context->pid,
				task),
		      host ? " on " : "", host ? host : "");
	json_display_text(json, "processName", buffer_text(scratch));
	scratch->size = 0;
	buffer_printf(scratch, "%d%s%s", context->pid, host ? "@" : "", host ? host : "");
	json_display_text(json, "pid", buffer_text(scratch));
	scratch->size = 0;
	buffer_printf(scratch, "%d%s%s", context->tid, host ? "@" : "", host ? host : "");
	if (names_event)
		buffer_printf(scratch, ".%u", event->index);
	if (host || names_event)
		json_display_text(json, "tid", buffer_text(scratch));
	else
		json_signed(json, "tid", context->tid);
	json_bool(json, "isMainThread",
		  context->pid == context->tid &&
			  event->index == writer->list.stacks.items->entry->context->event);
}

static bool same_track(const struct listed_stack *first, const struct listed_stack *second)
{
	const struct profile_context *a = first->entry->context, *b = second->entry->context;

	return a->event == b->event && a->host == b->host && a->pid == b->pid && a->tid == b->tid;
}

static uint32_t add_marker_string(void *context, const char *text)
{
	struct writer *writer = context;

	return add_string(writer, writer->track, text);
}

static uint32_t stack_of_entry(void *context, uint32_t entry)
{
	const struct writer *writer = context;
	uint32_t stack = writer->list.stack_numbers.items[entry];

	return stack == NO_ID ? NO_ID : writer->stack_rows.items[stack];
}

static struct error *put_markers(struct writer *writer, struct track *track,
				 const struct profile_context *context)
{
	writer->track = track;
	if (writer->input->wall && event_is_wall(profile_event(writer->input->profile, context->event)))
		return firefox_put_states(&writer->states,
					  &(struct marker_track){ context->pid, context->tid, writer,
								  add_marker_string, stack_of_entry });
	put_table(&writer->json, "markers", &(struct interner){ 0 }, marker_columns);
	return NULL;
}

static struct error *put_track(struct writer *writer, const struct row *first, const struct row *end)
{
	CLEANUP(track_free) struct track track = { 0 };
	const struct listed_stack *stacks = writer->list.stacks.items;
	const struct profile_context *context = stacks[first->track].entry->context;
	const struct event *event = profile_event(writer->input->profile, context->event);
	struct json *json = &writer->json;

	for (uint32_t i = first->track;
	     i < writer->list.stacks.count && same_track(&stacks[first->track], &stacks[i]); i++)
		TRY(add_stack(writer, &track, i));
	TRY_ALLOC(!json->out->failed);
	json_row(json);
	put_identity(writer, context, event);
	json_text(json, "processType", "default");
	json_unsigned(json, "processStartupTime", 0);
	json_null(json, "processShutdownTime");
	json_unsigned(json, "registerTime", 0);
	json_null(json, "unregisterTime");
	json_array(json, "pausedRanges");
	json_end(json);
	put_samples(writer, event, first, end);
	TRY(put_stacks(writer, &track));
	put_table(json, "frameTable", &track.frames, frame_columns);
	put_table(json, "funcTable", &track.functions, function_columns);
	put_table(json, "resourceTable", &track.resources, resource_columns);
	put_table(json, "nativeSymbols", &track.symbols, symbol_columns);
	TRY(put_markers(writer, &track, context));
	json_array(json, "stringArray");
	for (uint32_t id = 0; id < interner_count(&track.strings); id++)
		json_display_text(json, NULL, interner_get(&track.strings, id).bytes);
	json_end(json);
	json_end(json);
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

/* The profiler takes a row for an instant, so a long one is spread over its window, in steps of at most
 * `step`. */
static struct error *add_rows(struct writer *writer, struct row whole, uint64_t start, uint64_t step)
{
	uint64_t length = whole.time - start, count = whole.period / step + 1, done = 0;

	for (uint64_t i = 0; i < count; i++) {
		uint64_t period = (whole.period - done) / (count - i);

		TRY_ALLOC(vector_push(&writer->rows, (struct row){ start + length / count * i, period,
								   whole.track, whole.stack }));
		done += period;
	}
	return NULL;
}

static uint64_t step_of_rows(const struct writer *writer)
{
	const struct wall_times *wall = writer->input->wall;
	uint64_t sum = 0;

	if (!wall || writer->input->weight == WEIGH_SAMPLES)
		return UINT64_MAX;
	vector_for_each(key, &wall->keys)
		sum = saturating_add(sum, wall->profile->samples.items[key->sample].period);
	return max_u64(max_u64((wall->end - wall->start) / ROWS_OVER_TIME, sum / MAX_ADDED_ROWS),
		       2 * MILLISECOND);
}

static struct error *sort_samples(struct writer *writer)
{
	const struct stack_list *list = &writer->list;
	u32_vector *tracks = &writer->stack_rows; /* which is not in use yet */
	const struct wall_times *wall = writer->input->wall;
	uint64_t step = step_of_rows(writer);

	TRY_ALLOC(vector_resize(tracks, list->stacks.count));
	for (uint32_t i = 1; i < list->stacks.count; i++)
		tracks->items[i] = same_track(&list->stacks.items[i - 1], &list->stacks.items[i])
					   ? tracks->items[i - 1]
					   : i;
	vector_for_each(sample, &writer->input->profile->samples) {
		uint32_t stack = list->stack_numbers.items[sample->entry];

		if (stack == NO_ID)
			continue;

		struct row row = { sample->time, sample->period, tracks->items[stack], stack };
		uint64_t start =
			wall ? wall->windows.items[sample - wall->profile->samples.items].start : row.time;

		if (start < row.time)
			TRY(add_rows(writer, row, start, step));
		else
			TRY_ALLOC(vector_push(&writer->rows, row));
	}
	vector_sort(&writer->rows, compare_rows);
	return NULL;
}

static struct error *put_libs(struct writer *writer)
{
	json_array(&writer->json, "libs");
	vector_for_each(frame, &writer->list.frames) {
		const struct object *object = (*frame)->key.object;
		bool in_binary = object && object->kind == OBJECT_BINARY && !(*frame)->key.jit;

		if (in_binary && (!writer->libs.count ||
				  stack_list_compare_objects(*vector_last(&writer->libs), object))) {
			TRY_ALLOC(vector_push(&writer->libs, object));
			firefox_put_lib(&writer->json, writer->input, object);
		}
		TRY_ALLOC(vector_push(&writer->frame_libs, in_binary ? writer->libs.count - 1 : NO_ID));
	}
	json_end(&writer->json);
	return NULL;
}

static void start_states(struct writer *writer)
{
	const struct wall_times *wall = writer->input->wall;

	if (wall->keys.count)
		writer->time.first = min_u64(writer->time.first, wall->start);
	writer->states =
		(struct firefox_states){ &writer->json, &writer->names, writer->time.first, { wall } };
	segments_share(&writer->states.segments, MAX_MARKERS);
}

static void note_blends(struct writer *writer)
{
	const struct profile *profile = writer->input->profile;
	const struct wall_times *wall = writer->input->wall;
	const struct profile_sample *any = &profile->samples.items[wall->keys.items->sample];

	writer->scratch.size = 0;
	amount_print(&writer->scratch,
		     profile_event(profile, profile->entries.items[any->entry].context->event),
		     (double)writer->states.coarsest_grain);
	notes_add(recordings_notes(writer->input->recordings),
		  "the threads switch too often for a marker each time, so states under %s can be joined as "
		  "\"Short states\"; --time gives a part in full",
		  buffer_text(&writer->scratch));
}

struct error *firefox_write(const struct export_input *input, struct stream *stream)
{
	CLEANUP(writer_free) struct writer writer = { input, stream, { &stream->buffer, JSON_COMPACT } };

	TRY(stack_list_build(&writer.list, input->admitted));
	TRY(task_names_build(&writer.names, input->profile));
	TRY(sort_samples(&writer));
	writer.time = profile_time_span(input->profile, writer.list.stack_numbers.items);
	if (input->wall)
		start_states(&writer);
	TRY(export_title(input, &writer.scratch));
	json_object(&writer.json, NULL);
	firefox_put_meta(&writer.json, input, buffer_text(&writer.scratch), writer.time.first);
	TRY(put_libs(&writer));
	json_array(&writer.json, "threads");
	for (size_t first = 0, end = 0; first < writer.rows.count; first = end) {
		while (end < writer.rows.count &&
		       writer.rows.items[end].track == writer.rows.items[first].track)
			end++;
		TRY(put_track(&writer, writer.rows.items + first, writer.rows.items + end));
	}
	json_finish(&writer.json);
	if (writer.states.coarsest_grain)
		note_blends(&writer);
	TRY_ALLOC(!writer.scratch.failed);
	return NULL;
}
