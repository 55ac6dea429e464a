#include "timeline/calls.h"

#include "base/search.h"
#include "base/sort.h"
#include "format/chunk.h"

static struct error *take_names(struct calls *calls, struct cursor names)
{
	calls->name_ids.count = 0;
	for (const char *name; names.left && (name = cursor_string(&names)) && !names.overrun;) {
		uint32_t id = interner_add(&calls->names, name, strlen(name));

		TRY_ALLOC(id != NO_ID && vector_push(&calls->name_ids, id));
	}
	return NULL;
}

struct error *calls_take(struct calls *calls, const struct record *record)
{
	struct timed_functions_chunk head;
	struct cursor items;
	struct chunk chunk;

	if (!chunk_read(record, &chunk))
		return NULL;
	if (chunk.kind == CHUNK_WATCH_END && chunk.version == WATCH_VERSION)
		calls->has_gaps = cursor_u32(&chunk.payload) == WATCH_WINDOWS;
	if (timed_functions_chunk_read(record, &head, &items)) {
		calls->hit_cost = head.hit_cost;
		return take_names(calls, items);
	}
	if (!calls_chunk_read(record, &items))
		return NULL;
	for (struct call call; calls_chunk_next(&items, &call);) {
		if (call.function >= calls->name_ids.count || call.start > call.end)
			continue;
		call.function = calls->name_ids.items[call.function];
		TRY_ALLOC(vector_push(&calls->list, call));
	}
	return NULL;
}

struct error *calls_sort(struct calls *calls)
{
	TRY_ALLOC(vector_sort_by_key(&calls->list));
	return NULL;
}

const struct call *calls_find(const struct calls *calls, int32_t tid, uint64_t start)
{
	const struct call *list = calls->list.items;

	for (size_t at = search_boundary(i, 0, calls->list.count, list[i].start < start);
	     at < calls->list.count && list[at].start == start; at++)
		if (list[at].tid == tid)
			return &list[at];
	return NULL;
}

void calls_free(struct calls *calls)
{
	interner_free(&calls->names);
	vector_free(&calls->name_ids);
	vector_free(&calls->list);
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct call_span *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->start, b->start);
}

static void merge_nested(call_spans *list)
{
	size_t kept = 0;

	vector_sort(list, by_thread_and_start);
	vector_for_each(span, list) {
		struct call_span *last = kept ? &list->items[kept - 1] : NULL;

		if (last && last->tid == span->tid && span->start <= last->end)
			last->end = max_u64(last->end, span->end);
		else
			list->items[kept++] = *span;
	}
	list->count = kept;
}

/* A span starts when the breakpoint at the entry has been paid for. */
struct error *call_spans_find(call_spans *list, const struct calls *calls, struct call_choice *choice)
{
	vector_for_each(call, &calls->list) {
		if (choice->function != NO_ID && call->function != choice->function)
			continue;
		choice->longest = max_u64(choice->longest, call->duration);
		if (!call_is_paired(call)) {
			choice->unpaired++;
		} else if (!call_is_slower(call, choice->slower)) {
			choice->faster++;
		} else if (call->end_tid != call->tid) {
			choice->moved++;
		} else {
			choice->chosen++;
			TRY_ALLOC(vector_push(
				list,
				(struct call_span){
					min_u64(saturating_add(call->start, calls->hit_cost), call->end),
					call->end, call->tid }));
		}
	}
	merge_nested(list);
	return NULL;
}

const struct call_span *call_spans_next(const call_spans *list, int32_t tid, uint64_t time)
{
	const struct call_span *items = list->items;
	size_t at = search_boundary(i, 0, list->count,
				    items[i].tid < tid || (items[i].tid == tid && items[i].end <= time));

	return at < list->count && items[at].tid == tid ? &items[at] : NULL;
}
