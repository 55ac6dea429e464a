#include "record/stages/dedup.h"

#include "base/cursor.h"

struct error *dedup_prepare(struct dedup *dedup, const struct counters *counters)
{
	if (!counters->late_threads)
		return NULL;
	vector_for_each(counter, &counters->events) {
		for (size_t i = 0; i < counter->ids.count; i++) {
			uint64_t *slot = map_put(&dedup->slots, &counter->ids.items[i]);

			TRY_ALLOC(slot);
			*slot = (uint64_t)(counter - counters->events.items) << 32 |
				(uint32_t)counter->descriptors.items[i].cpu;
		}
	}
	return NULL;
}

/* A reused thread id may descend from other descriptors. Twins report one birth twice, from one parent. */
static void note_birth(struct dedup *dedup, struct cursor body)
{
	cursor_u64(&body); /* the process ids */

	uint32_t tid = cursor_u32(&body);
	uint64_t *parent = map_put(&dedup->parents, &tid);

	if (parent)
		*parent = cursor_u32(&body);
}

bool dedup_is_duplicate(struct dedup *dedup, const struct perf_event_header *record)
{
	if (LIKELY(!dedup->slots.values.count))
		return false;

	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);

	if (record->type == PERF_RECORD_FORK)
		note_birth(dedup, body);
	if (record->type != PERF_RECORD_SAMPLE)
		return false;

	uint64_t id = cursor_u64(&body);

	cursor_bytes(&body, sizeof(uint64_t) + sizeof(uint32_t)); /* the address and the process id */

	uint32_t tid = cursor_u32(&body);
	const uint64_t *slot = map_get(&dedup->slots, &id), *parent = map_get(&dedup->parents, &tid);
	uint64_t key[] = { tid, slot ? *slot : 0, parent ? *parent : 0 };
	uint64_t *source = map_put(&dedup->sources, &key);

	if (source && !*source)
		*source = id;
	return source && *source != id;
}

void dedup_free(struct dedup *dedup)
{
	map_free(&dedup->slots);
	map_free(&dedup->sources);
	map_free(&dedup->parents);
}
