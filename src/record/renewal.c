#include "record/renewal.h"

#include "format/record.h"

/* A `replayed` exit may be that of a thread which the census did not count. */
static struct error *observe(struct renewal *renewal, const struct record *record, bool replayed)
{
	bool is_task = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
	struct task_record task;

	if (is_task && record_read_task(record, &task)) {
		int32_t *count = map_put(&renewal->thread_counts, &task.pid);

		TRY_ALLOC(count);
		*count += record->type == PERF_RECORD_FORK ? 1 : -!replayed;
	}
	if (renewal->turning && (is_task || record->type == PERF_RECORD_COMM ||
				 record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_KSYMBOL))
		buffer_append(&renewal->census.records, record->bytes, record->size);
	return NULL;
}

static struct error *observe_all(struct renewal *renewal, const void *records, size_t size, bool replayed)
{
	for (struct record record = { 0 }; records_next(records, size, &record);)
		if (record.type != PERF_RECORD_SAMPLE)
			TRY(observe(renewal, &record, replayed));
	return NULL;
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct renewal *renewal = context;

	TRY(observe_all(renewal, records, size, false));
	return sink_take(&renewal->next, records, size);
}

static struct error *take_census(struct renewal *renewal)
{
	CLEANUP(notes_free) struct notes repeated = { 0 };
	CLEANUP(scope_free) struct scope living = { SCOPE_COMMAND };
	const struct scope *scope = renewal->first->scope;

	TRY(scope_list_processes(scope, &living.pids));
	TRY_ALLOC(!renewal->command || scope->kind != SCOPE_COMMAND ||
		  vector_push(&living.pids, renewal->command));
	for (uint32_t i = 0; i < renewal->thread_counts.values.count; i++) {
		uint32_t pid = *(const uint32_t *)interner_get(&renewal->thread_counts.keys, i).bytes;

		if (renewal->thread_counts.values.items[i] > 0 && !u32_vector_has(&living.pids, pid))
			TRY_ALLOC(vector_push(&living.pids, pid));
	}
	renewal->census = (struct census){ &living, .stamp = renewal->first->stamp,
					   .with_data = renewal->first->with_data };
	renewal->turning = true;

	struct error *error = census_take(&renewal->census, &repeated);

	renewal->census.scope = NULL;
	return error;
}

static struct error *turn(struct renewal *renewal)
{
	CLEANUP(census_free) struct census census = renewal->census;

	renewal->census = (struct census){ 0 };
	renewal->turning = false;
	TRY_ALLOC(!census.records.failed);
	map_free(&renewal->thread_counts);
	TRY(observe_all(renewal, census.records.bytes, census.records.size, true));
	return renewal->owner.turn(renewal->owner.context, &census.records, &renewal->next);
}

static struct error *after_pass(struct renewal *renewal)
{
	if (renewal->turning)
		return turn(renewal);
	return renewal->owner.is_due(renewal->owner.context) ? take_census(renewal) : NULL;
}

static struct error *end_round(void *context)
{
	struct renewal *renewal = context;

	TRY(sink_end_round(&renewal->next));
	return after_pass(renewal);
}

static struct error *end_pass(void *context)
{
	struct renewal *renewal = context;

	TRY(sink_end_pass(&renewal->next));
	return after_pass(renewal);
}

static uint64_t patience(void *context)
{
	return sink_patience(&((const struct renewal *)context)->next);
}

struct record_sink renewal_sink(struct renewal *renewal)
{
	return (struct record_sink){ take, end_round, renewal, end_pass, patience };
}

void renewal_free(struct renewal *renewal)
{
	map_free(&renewal->thread_counts);
	census_free(&renewal->census);
}
