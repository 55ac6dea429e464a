#include "engine/deferred.h"

enum {
	MIN_COUNT_TO_PRUNE = 1 << 16
};

struct error *deferred_add_sample(struct deferred *deferred, const struct sample *sample)
{
	struct deferred_key key = { .tid = sample->tid };

	if (!sample_deferred_cookie(sample, &key.cookie) || map_get(&deferred->by_cookie, &key))
		return NULL;

	struct deferred_chain *entry = map_put(&deferred->by_cookie, &key);

	TRY_ALLOC(entry);
	*entry = (struct deferred_chain){ sample->time, NO_ID };
	TRY_ALLOC(vector_push(&deferred->waiting, key));
	return NULL;
}

static struct error *store(struct deferred *deferred, const struct deferred_key *key, uint64_t time,
			   struct interned chain)
{
	uint32_t id = chain.bytes ? interner_add(&deferred->chains, chain.bytes, chain.size) : NO_ID;

	TRY_ALLOC(id != NO_ID || !chain.bytes);

	struct deferred_chain *entry = map_put(&deferred->by_cookie, key);

	TRY_ALLOC(entry);
	*entry = (struct deferred_chain){ time, id };
	return NULL;
}

struct error *deferred_add_chain(struct deferred *deferred, const struct record *record,
				 const struct event *event)
{
	struct sample_id stamp = record_read_stamp(record, event);
	struct cursor body = record_body(record);
	struct deferred_key key = { cursor_u64(&body), stamp.tid };
	struct words chain = cursor_words(&body, cursor_u64(&body));

	return body.overrun ? NULL
			    : store(deferred, &key, stamp.time,
				    (struct interned){ chain.bytes, (size_t)chain.count * 8 });
}

struct words deferred_find(const struct deferred *deferred, const struct sample *sample, uint64_t cookie)
{
	struct deferred_key key = { cookie, sample->tid };
	const struct deferred_chain *entry = map_get(&deferred->by_cookie, &key);

	if (!entry || entry->chain == NO_ID)
		return (struct words){ 0 };

	struct interned chain = interner_get(&deferred->chains, entry->chain);

	return (struct words){ chain.bytes, chain.size / 8, sample->callchain.swapped };
}

uint64_t deferred_first_waiting(struct deferred *deferred, uint64_t since)
{
	uint64_t first = UINT64_MAX;
	size_t kept = 0;

	vector_for_each(key, &deferred->waiting) {
		const struct deferred_chain *entry = map_get(&deferred->by_cookie, key);

		if (entry && entry->chain == NO_ID && entry->time >= since) {
			first = min_u64(first, entry->time);
			deferred->waiting.items[kept++] = *key;
		}
	}
	deferred->waiting.count = kept;
	return first;
}

struct error *deferred_prune(struct deferred *deferred, uint64_t time)
{
	if (deferred->by_cookie.values.count < MIN_COUNT_TO_PRUNE + 2 * deferred->count_after_pruning)
		return NULL;

	CLEANUP(deferred_free)
	struct deferred old = { .by_cookie = deferred->by_cookie, .chains = deferred->chains };

	*deferred = (struct deferred){ .waiting = deferred->waiting };
	for (uint32_t i = 0; i < old.by_cookie.values.count; i++) {
		const struct deferred_chain *entry = &old.by_cookie.values.items[i];

		if (entry->time >= time)
			TRY(store(deferred, interner_get(&old.by_cookie.keys, i).bytes, entry->time,
				  entry->chain == NO_ID ? (struct interned){ 0 }
							: interner_get(&old.chains, entry->chain)));
	}
	deferred->count_after_pruning = deferred->by_cookie.values.count;
	return NULL;
}

void deferred_free(struct deferred *deferred)
{
	map_free(&deferred->by_cookie);
	interner_free(&deferred->chains);
	vector_free(&deferred->waiting);
}
