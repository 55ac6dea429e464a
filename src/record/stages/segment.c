#include "record/stages/segment.h"

#include "format/record.h"

/* A `replayed` exit may be that of a thread which the census did not count. */
static struct error *observe(struct segment *segment, const struct record *record, bool replayed)
{
	bool is_task = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
	struct task_record task;

	if (is_task && record_read_task(record, &task)) {
		int32_t *count = map_put(&segment->thread_counts, &task.pid);

		TRY_ALLOC(count);
		*count += record->type == PERF_RECORD_FORK ? 1 : -!replayed;
	}
	if (segment->turning && (is_task || record->type == PERF_RECORD_COMM ||
				 record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_KSYMBOL))
		buffer_append(&segment->synthesizer.records, record->bytes, record->size);
	return NULL;
}

static struct error *observe_all(struct segment *segment, const void *records, size_t size, bool replayed)
{
	for (struct record record = { 0 }; records_next(records, size, &record);)
		if (record.type != PERF_RECORD_SAMPLE)
			TRY(observe(segment, &record, replayed));
	return NULL;
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct segment *segment = context;

	TRY(observe_all(segment, records, size, false));
	return sink_take(&segment->next, records, size);
}

static struct error *synthesize_state(struct segment *segment)
{
	CLEANUP(notes_free) struct notes repeated = { 0 };
	CLEANUP(scope_free) struct scope living = { SCOPE_COMMAND };
	const struct scope *scope = segment->first->scope;

	TRY(scope_list_processes(scope, &living.pids));
	TRY_ALLOC(!segment->command || scope->kind != SCOPE_COMMAND ||
		  vector_push(&living.pids, segment->command));
	for (uint32_t i = 0; i < segment->thread_counts.values.count; i++) {
		uint32_t pid = *(const uint32_t *)interner_get(&segment->thread_counts.keys, i).bytes;

		if (segment->thread_counts.values.items[i] > 0 && !u32_vector_has(&living.pids, pid))
			TRY_ALLOC(vector_push(&living.pids, pid));
	}
	segment->synthesizer = (struct synthesizer){ &living, .stamp = segment->first->stamp,
						     .with_data = segment->first->with_data };
	segment->turning = true;

	struct error *error = synthesize_scope(&segment->synthesizer, &repeated);

	segment->synthesizer.scope = NULL;
	return error;
}

static struct error *turn(struct segment *segment)
{
	CLEANUP(synthesizer_free) struct synthesizer synthesizer = segment->synthesizer;

	segment->synthesizer = (struct synthesizer){ 0 };
	segment->turning = false;
	TRY_ALLOC(!synthesizer.records.failed);
	map_free(&segment->thread_counts);
	TRY(observe_all(segment, synthesizer.records.bytes, synthesizer.records.size, true));
	return segment->owner.turn(segment->owner.context, &synthesizer.records, &segment->next);
}

static struct error *after_pass(struct segment *segment)
{
	if (segment->turning)
		return turn(segment);
	return segment->owner.is_due(segment->owner.context) ? synthesize_state(segment) : NULL;
}

static struct error *end_round(void *context)
{
	struct segment *segment = context;

	TRY(sink_end_round(&segment->next));
	return after_pass(segment);
}

static struct error *end_pass(void *context)
{
	struct segment *segment = context;

	TRY(sink_end_pass(&segment->next));
	return after_pass(segment);
}

static uint64_t timeout(void *context)
{
	return sink_timeout(&((const struct segment *)context)->next);
}

struct record_sink segment_sink(struct segment *segment)
{
	return (struct record_sink){ take, end_round, segment, end_pass, timeout };
}

void segment_free(struct segment *segment)
{
	map_free(&segment->thread_counts);
	synthesizer_free(&segment->synthesizer);
}
