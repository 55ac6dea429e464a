#include "record/counters/twins.h"

#include "base/cursor.h"

struct error *twins_prepare(struct twins *twins, const struct counters *counters)
{
	if (!counters->late_threads)
		return NULL;
	vector_for_each(counter, &counters->events) {
		for (size_t i = 0; i < counter->ids.count; i++) {
			uint64_t *slot = map_put(&twins->slots, &counter->ids.items[i]);

			TRY_ALLOC(slot);
			*slot = (uint64_t)(counter - counters->events.items) << 32 |
				(uint32_t)counter->descriptors.items[i].cpu;
		}
	}
	return NULL;
}

/* A reused thread id may descend from other descriptors. Twins report one birth twice, from one parent. */
static void note_birth(struct twins *twins, struct cursor body)
{
	cursor_u64(&body); /* the process ids */

	uint32_t tid = cursor_u32(&body);
	uint64_t *parent = map_put(&twins->parents, &tid);

	if (parent)
		*parent = cursor_u32(&body);
}

bool twins_is_echo(struct twins *twins, const struct perf_event_header *record)
{
	if (LIKELY(!twins->slots.values.count))
		return false;

	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);

	if (record->type == PERF_RECORD_FORK)
		note_birth(twins, body);
	if (record->type != PERF_RECORD_SAMPLE)
		return false;

	uint64_t id = cursor_u64(&body);

	cursor_bytes(&body, sizeof(uint64_t) + sizeof(uint32_t)); /* the address and the process id */

	uint32_t tid = cursor_u32(&body);
	const uint64_t *slot = map_get(&twins->slots, &id), *parent = map_get(&twins->parents, &tid);
	uint64_t key[] = { tid, slot ? *slot : 0, parent ? *parent : 0 };
	uint64_t *voice = map_put(&twins->voices, &key);

	if (voice && !*voice)
		*voice = id;
	return voice && *voice != id;
}

void twins_free(struct twins *twins)
{
	map_free(&twins->slots);
	map_free(&twins->voices);
	map_free(&twins->parents);
}
