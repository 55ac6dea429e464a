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

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
	uint64_t hash = hash_bytes(bytes, size);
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
