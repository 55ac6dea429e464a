#include "view/export/firefox.h"

#include "base/clock.h"
#include "profile/task_names.h"
#include "view/amount.h"
#include "view/export/firefox_meta.h"
#include "view/export/firefox_states.h"
#include "view/title.h"

enum {
	MAX_MARKERS = 200000,
	/* Samples of wall-time are cut into this many rows over the whole time, unless that adds more than
	 * the second. */
	ROWS_OVER_TIME = 1000,
	MAX_ADDED_ROWS = 200000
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
	struct buffer scratch;
};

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

static struct error *put_track(struct writer *writer, const struct row *first, const struct row *end)
{
	CLEANUP(firefox_tables_free)
	struct firefox_tables tables = { &writer->json, writer->stream, &writer->list,
					 writer->frame_libs.items, writer->stack_rows.items };
	const struct listed_stack *stacks = writer->list.stacks.items;
	const struct profile_context *context = stacks[first->track].entry->context;
	const struct event *event = profile_event(writer->input->profile, context->event);
	struct json *json = &writer->json;

	for (uint32_t i = first->track;
	     i < writer->list.stacks.count && same_track(&stacks[first->track], &stacks[i]); i++)
		TRY(firefox_tables_add_stack(&tables, i));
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
	TRY(firefox_put_states(&writer->states, &tables,
			       writer->input->wall && event_is_wall(event) ? context : NULL));
	TRY(firefox_tables_put(&tables));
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
	writer->states = (struct firefox_states){ &writer->names, writer->time.first, { wall } };
	segments_share(&writer->states.segments, MAX_MARKERS);
}

static void note_blends(struct writer *writer)
{
	writer->scratch.size = 0;
	amount_print(&writer->scratch, UNIT_NANOSECONDS, (double)writer->states.coarsest_grain);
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
	TRY(title_make(input->admitted, input->title, &writer.scratch));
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
