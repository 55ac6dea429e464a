/*
 * The last stage of --heap. It keeps the ledger from the marks and the unwound samples, and writes the blocks
 * and the samples of heap-live and heap-peak; see format/heap.h. At the end of a round it applies the marks
 * up to the end of the round before, since those of all processes have come by then.
 */
#include "base/sort.h"
#include "format/chunk.h"
#include "record/heap/ledger.h"
#include "record/stages/stage.h"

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

static struct error *take_marks(struct heap_ledger_stage *stage, struct cursor marks)
{
	struct heap_mark mark;

	for (const uint8_t *bytes; marks.left && (bytes = cursor_bytes(&marks, sizeof(mark)));) {
		memcpy(&mark, bytes, sizeof(mark));
		stage->latest = max_u64(stage->latest, mark.time);
		TRY(heap_ledger_preview(&stage->ledger, &mark));
		TRY_ALLOC(vector_push(&stage->marks, mark));
	}
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	struct heap_ledger_stage *stage = state;
	const uint8_t *kept = records;
	struct cursor marks;

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		if (record.type == PERF_RECORD_SAMPLE && load_u64(record.bytes + RECORD_HEADER_SIZE, false) ==
								 stage->ledger.ids[HEAP_EVENT_ALLOCATED])
			TRY(heap_ledger_take_sample(&stage->ledger, &record));
		if (!chunk_read_kind(&record, CHUNK_HEAP_MARKS, HEAP_VERSION, &marks))
			continue;
		TRY(take_marks(stage, marks));
		TRY(stage_send(&stage->base, kept, record.bytes - kept));
		kept = record.bytes + record.size;
	}
	return stage_send(&stage->base, kept, (const uint8_t *)records + size - kept);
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
