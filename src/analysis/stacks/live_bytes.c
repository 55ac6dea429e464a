#include "analysis/stacks/live_bytes.h"

#include "base/sort.h"

struct change {
	uint64_t time;
	uint64_t bytes; /* added modulo 2^64 */
};

typedef VECTOR(struct change) change_list;

struct span live_bytes_span(const struct heap_blocks *blocks)
{
	struct span span = { blocks->own.list.count ? blocks->own.list.items->start : 0 };

	vector_for_each(block, &blocks->own.list)
		span.last = max_u64(span.last, block->end);
	return span;
}

/* The sort is stable, so a block begins before it ends. */
static struct error *list_changes(const struct heap_blocks *blocks, const struct time_series *times,
				  change_list *changes)
{
	CLEANUP(interner_free) struct interner pids = { 0 };

	vector_for_each(series, &times->series)
		TRY_ALLOC(interner_add(&pids, &series->pid, sizeof(series->pid)) != NO_ID);
	vector_for_each(block, &blocks->own.list)
		if (interner_find(&pids, &block->pid, sizeof(block->pid)) != NO_ID)
			TRY_ALLOC(vector_push(changes, (struct change){ block->start, block->weight }) &&
				  vector_push(changes, (struct change){ block->end, -block->weight }));
	TRY_ALLOC(vector_sort_by_key(changes));
	return NULL;
}

static void note(struct live_bytes *result, uint64_t *most, uint64_t live, uint64_t time)
{
	*most = max_u64(*most, live);
	if (live <= result->peak)
		return;
	result->peak = live;
	result->peak_time = time;
}

struct error *live_bytes_build(struct live_bytes *result, const struct heap_blocks *blocks,
			       const struct time_series *times)
{
	CLEANUP(vector_cleanup) change_list changes = { 0 };
	uint64_t live = 0, start = times->start;
	size_t next = 0;

	result->slots_per_point = (times->slot_count - 1) / LIVE_BYTES_MAX_POINTS + 1;
	TRY(list_changes(blocks, times, &changes));
	TRY_ALLOC(vector_resize(&result->most, (times->slot_count - 1) / result->slots_per_point + 1));
	for (; next < changes.count && changes.items[next].time < start; next++)
		live += changes.items[next].bytes;
	vector_for_each(most, &result->most) {
		uint64_t end = saturating_add(start, result->slots_per_point * times->slot_length);

		note(result, most, live, start);
		for (; next < changes.count && changes.items[next].time < end; next++) {
			live += changes.items[next].bytes;
			note(result, most, live, changes.items[next].time);
		}
		start = end;
	}
	return NULL;
}
