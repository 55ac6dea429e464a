#include "record/window/excerpt.h"

#include "base/clock.h"
#include "format/encode.h"
#include "format/sample.h"
#include "record/stages/chain.h"

enum {
	BATCH_SIZE = 256 << 10
};

struct birth {
	int32_t pid, parent_pid;
};

/* The first walk over the records finds the processes that have a part in the span. */
struct selection {
	struct excerpt *excerpt;
	VECTOR(struct birth) births;
};

static struct error *select_by_record(struct selection *selection, const struct record *record)
{
	struct excerpt *excerpt = selection->excerpt;
	const struct event *event = metadata_event_of(excerpt->metadata, record);
	int32_t pid = restate_pid_of(record);
	struct thread_states_chunk states;
	struct task_record task;
	struct cursor stretches;
	struct sample sample;
	uint64_t time = 0;

	record_time(record, event, &time);
	if (record->type == PERF_RECORD_FORK && !(record->misc & PERF_RECORD_MISC_FORK_EXEC) &&
	    record_read_task(record, &task) && task.pid != task.parent_pid)
		TRY_ALLOC(vector_push(&selection->births, (struct birth){ task.pid, task.parent_pid }));
	if (thread_states_chunk_read(record, &states, &stretches)) {
		TRY(thread_states_take(&excerpt->states, record));
		pid = states.pid;
		time = states.end;
	}
	if (!time || time < excerpt->from)
		return NULL;
	if (record->type == PERF_RECORD_SAMPLE && event && sample_decode(record, event, &sample))
		pid = sample.pid;
	else if (!pid && record->type < RECORD_FIRST_USER_TYPE)
		pid = record_read_stamp(record, event).pid;
	TRY_ALLOC(map_put(&excerpt->pids, &pid));
	return NULL;
}

static struct error *select_by_records(struct selection *selection, const void *bytes, size_t size)
{
	for (struct record record = { 0 }; size && records_next(bytes, size, &record);)
		TRY(select_by_record(selection, &record));
	return NULL;
}

/* A child has the mappings and the code of its parent. Births are nearly in order, so few rounds do. */
static struct error *add_ancestors(struct selection *selection)
{
	struct excerpt *excerpt = selection->excerpt;

	for (size_t known = 0; known != excerpt->pids.values.count;) {
		known = excerpt->pids.values.count;
		for (size_t i = selection->births.count; i--;)
			TRY_ALLOC(!excerpt_has_process(excerpt, selection->births.items[i].pid) ||
				  map_put(&excerpt->pids, &selection->births.items[i].parent_pid));
	}
	return NULL;
}

static void selection_free(struct selection *selection)
{
	vector_free(&selection->births);
}

static struct error *select_processes(struct excerpt *excerpt)
{
	CLEANUP(selection_free) struct selection selection = { excerpt };

	vector_for_each(entry, &excerpt->segments) {
		const struct history_segment *segment = *entry;

		TRY(select_by_records(&selection, segment->prologue.bytes, segment->prologue.size));
		TRY(select_by_records(&selection, segment->earlier.bytes, segment->earlier.size));
		vector_for_each(block, &segment->blocks)
			TRY(select_by_records(&selection, block->bytes, block->size));
	}
	return add_ancestors(&selection);
}

static struct error *flush(struct excerpt *excerpt, struct writer *writer)
{
	size_t size = excerpt->out.size;

	TRY_ALLOC(!excerpt->out.failed);
	excerpt->out.size = 0;
	return size ? writer_append(writer, excerpt->out.bytes, size) : NULL;
}

static struct error *write_records(struct excerpt *excerpt, struct writer *writer, const void *bytes,
				   size_t size, bool with_sideband)
{
	uint64_t time;

	for (struct record record = { 0 }; size && records_next(bytes, size, &record);) {
		if (history_is_momentary(excerpt->metadata, &record, &time))
			TRY(clip_record(excerpt, &record, time));
		else if (with_sideband || record.type >= RECORD_FIRST_USER_TYPE)
			TRY(restate_record(excerpt, &record));
		TRY(excerpt->out.size >= BATCH_SIZE ? flush(excerpt, writer) : NULL);
	}
	return NULL;
}

/* Openings are alike, but for the kernel's modules that have come. */
static struct error *write_opening(struct excerpt *excerpt, const struct buffer *opening)
{
	for (struct record record = { 0 };
	     opening->size && records_next(opening->bytes, opening->size, &record);) {
		uint32_t count = interner_count(&excerpt->openings);
		uint32_t id = interner_add(&excerpt->openings, record.bytes, record.size);

		TRY_ALLOC(id != NO_ID);
		TRY(id == count ? restate_record(excerpt, &record) : NULL);
	}
	return NULL;
}

/* The kernel's records go on from one segment to the next, so only the first needs them synthesized. */
static struct error *write_segment(struct excerpt *excerpt, struct writer *writer,
				   const struct history_segment *segment)
{
	excerpt->segment = segment;
	excerpt->segment_functions.count = excerpt->segment_sources.count = 0;
	TRY(write_opening(excerpt, &segment->opening));
	TRY(write_records(excerpt, writer, segment->prologue.bytes, segment->prologue.size,
			  segment == excerpt->segments.items[0]));
	TRY(write_records(excerpt, writer, segment->earlier.bytes, segment->earlier.size, true));
	vector_for_each(block, &segment->blocks)
		TRY(write_records(excerpt, writer, block->bytes, block->size, true));
	return NULL;
}

static void write_warning(struct excerpt *excerpt)
{
	struct buffer *text = &excerpt->warning;

	if (!text->size && !excerpt->totals.samples && excerpt->lacks_reason)
		buffer_printf(
			text,
			"nothing was sampled in the window of %.3g s; --wall shows where an idle target "
			"waits",
			(double)(excerpt->until - excerpt->from) / SECOND);
	if (text->size)
		encode_chunk(&excerpt->out, CHUNK_WARNING, WARNING_VERSION, buffer_text(text),
			     text->size + 1);
}

static struct error *write_stream(struct excerpt *excerpt, struct writer *writer)
{
	TRY(select_processes(excerpt));
	vector_for_each(segment, &excerpt->segments)
		TRY(write_segment(excerpt, writer, *segment));
	write_warning(excerpt);
	return flush(excerpt, writer);
}

/* A segment that ends before the span would only add state that the next one has too. */
static void drop_early_segments(struct excerpt *excerpt)
{
	history_segments *segments = &excerpt->segments;

	while (segments->count > 1 && (!segments->items[0]->blocks.count ||
				       vector_last(&segments->items[0]->blocks)->last_time < excerpt->from))
		vector_drop_first(segments, 1);
}

struct error *excerpt_write(struct excerpt *excerpt, struct writer_destination to,
			    const struct writer_header *header)
{
	CLEANUP(writer_free) struct writer writer = { 0 };
	CLEANUP(buffer_free) struct buffer table = { 0 };

	drop_early_segments(excerpt);
	TRY(writer_start(&writer, to, header));

	struct error *error = write_stream(excerpt, &writer);
	struct writer_trailer trailer = { excerpt->totals.first_sample_time, excerpt->totals.last_sample_time,
					  &table, &excerpt->trailer_chunks };

	vector_for_each(record, &excerpt->build_ids.values)
		buffer_append(&table, record->bytes, record->size);
	/* The stream has the same ids, so the table can be left out. */
	if (table.failed)
		buffer_free(&table);
	error = first_error(error, writer_finish(&writer, &trailer));
	excerpt->size = writer.file_header.data.size ? writer.written : 0;
	return error;
}

void excerpt_free(struct excerpt *excerpt)
{
	vector_for_each(record, &excerpt->build_ids.values)
		buffer_free(record);
	map_free(&excerpt->build_ids);
	vector_free(&excerpt->segments);
	buffer_free(&excerpt->warning);
	buffer_free(&excerpt->out);
	map_free(&excerpt->pids);
	thread_states_free(&excerpt->states);
	interner_free(&excerpt->functions);
	interner_free(&excerpt->openings);
	buffer_free(&excerpt->trailer_chunks);
	vector_free(&excerpt->segment_functions);
	vector_free(&excerpt->segment_sources);
}
