/*
 * The last stage of --heap. It keeps the ledger from the marks and the unwound samples, and writes the blocks
 * and the samples of heap-live and heap-peak; see format/heap.h. At the end of a round it applies the marks
 * up to the end of the round before, since those of all processes have come by then.
 */
#include "base/sort.h"
#include "record/heap/ledger.h"
#include "record/stages/emit.h"

struct heap_ledger_stage {
	struct stage base;
	struct heap_ledger ledger;
	heap_marks marks;
	uint64_t latest, horizon; /* the latest time seen, now and at the end of the last round */
};

static struct error *open_stage(void *state)
{
	struct heap_ledger_stage *stage = state;
	const struct counter *events = heap_events_find(&stage->base.context->counters);

	stage->base.is_unneeded = !events;
	stage->ledger.out = &stage->base.out;
	for (size_t i = 0; events && i < HEAP_EVENT_COUNT; i++)
		stage->ledger.ids[i] = events[i].ids.items[0];
	return NULL;
}

static struct error *take_record(void *state, const struct record *record, bool *passes)
{
	struct heap_ledger_stage *stage = state;
	size_t known = stage->marks.count;
	bool is_list;

	if (record->type == PERF_RECORD_SAMPLE &&
	    load_u64(record->bytes + RECORD_HEADER_SIZE, false) == stage->ledger.ids[HEAP_EVENT_ALLOCATED])
		TRY(heap_ledger_take_sample(&stage->ledger, record));
	TRY_ALLOC(take_list(record, CHUNK_HEAP_MARKS, &stage->marks, &is_list));
	for (size_t i = known; i < stage->marks.count; i++) {
		stage->latest = max_u64(stage->latest, stage->marks.items[i].time);
		TRY(heap_ledger_preview(&stage->ledger, &stage->marks.items[i]));
	}
	*passes = !is_list;
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, take_record);
}

static struct error *apply_until(struct heap_ledger_stage *stage, uint64_t time)
{
	TRY_ALLOC(vector_sort_by_key(&stage->marks));

	size_t count = vector_count_up_to(&stage->marks, time);

	for (size_t i = 0; i < count; i++)
		TRY(heap_ledger_apply(&stage->ledger, &stage->marks.items[i]));
	vector_drop_first(&stage->marks, count);
	heap_ledger_write_blocks(&stage->ledger);
	return NULL;
}

static struct error *end_round(void *state)
{
	struct heap_ledger_stage *stage = state;

	TRY(apply_until(stage, stage->horizon));
	stage->horizon = stage->latest;
	return NULL;
}

/* A segment has the blocks that were allocated in it. */
static struct error *finish(void *state)
{
	struct heap_ledger_stage *stage = state;
	struct stage_context *context = stage->base.context;

	if (context->has_failed)
		return NULL;
	TRY(apply_until(stage, UINT64_MAX));
	TRY(heap_ledger_close(&stage->ledger, context->stopped));
	context->outcome->totals.samples += stage->ledger.sample_count;
	stage->ledger.sample_count = 0;
	return NULL;
}

static void destroy(void *state)
{
	struct heap_ledger_stage *stage = state;

	heap_ledger_free(&stage->ledger);
	vector_free(&stage->marks);
}

const struct stage_ops heap_ledger_stage = {
	sizeof(struct heap_ledger_stage), .open = open_stage, .take = take,
	.end_round = end_round,		  .finish = finish,   .destroy = destroy,
};
