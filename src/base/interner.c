#include "base/interner.h"

static inline uint32_t find(const struct interner *interner, const void *bytes, size_t size, uint64_t hash)
{
	id_table_for_each_match(probe, &interner->index, hash) {
		const struct interned *entry = &interner->entries.items[probe.id];

		if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
			return probe.id;
	}
	return NO_ID;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
	return find(interner, bytes, size, hash_bytes(bytes, size));
}

static inline uint32_t add(struct interner *interner, const void *bytes, size_t size, uint64_t hash)
{
	uint32_t id = find(interner, bytes, size, hash);

	if (id != NO_ID)
		return id;
	id = interner_count(interner);

	const void *copy = arena_copy(&interner->arena, bytes, size);

	if (!copy || !vector_push(&interner->entries, (struct interned){ copy, size }))
		return NO_ID;
	if (!id_table_insert(&interner->index, hash, id)) {
		interner->entries.count--;
		return NO_ID;
	}
	return id;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
	return add(interner, bytes, size, hash_bytes(bytes, size));
}

/* A key is three steps away: its slot, its entry, its bytes. Each step is fetched for all before the next. */
bool interner_add_batch(struct interner *interner, const struct interned *keys, size_t count, uint32_t *ids,
			const void *values, size_t value_size)
{
	const struct id_table *index = &interner->index;
	uint64_t hashes[INTERNER_BATCH];

	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_bytes(keys[i].bytes, keys[i].size);
		id_table_prefetch(index, hashes[i]);
	}
	for (size_t i = 0; i < count; i++) {
		struct id_probe probe = id_probe_start(hashes[i]);

		ids[i] = id_table_next(index, &probe) ? probe.id : NO_ID;
		if (ids[i] != NO_ID)
			__builtin_prefetch(&interner->entries.items[ids[i]]);
	}
	for (size_t i = 0; i < count; i++)
		if (ids[i] != NO_ID) {
			struct interned entry = interner_get(interner, ids[i]);

			__builtin_prefetch((const char *)values + ids[i] * value_size);
			__builtin_prefetch(entry.bytes);
			__builtin_prefetch((const char *)entry.bytes + entry.size);
		}
	for (size_t i = 0; i < count; i++) {
		ids[i] = add(interner, keys[i].bytes, keys[i].size, hashes[i]);
		if (ids[i] == NO_ID)
			return false;
	}
	return true;
}

const char *interner_text(struct interner *interner, const char *text, size_t length)
{
	uint32_t id = interner_add(interner, text, length);

	return id == NO_ID ? NULL : interner_get(interner, id).bytes;
}

void interner_free(struct interner *interner)
{
	vector_free(&interner->entries);
	id_table_free(&interner->index);
	arena_free(&interner->arena);
}
