/*
 * A hash index over things that are stored elsewhere and numbered from 0. It keeps a hash and an id for
 * each; the caller compares the real keys:
 *
 *	id_table_for_each_match(probe, &table, hash)
 *		if (things[probe.id].key == key)
 *			return probe.id;
 *
 * A zeroed table is empty and ready. Any number of threads may search while none inserts.
 */
#pragma once

#include "base/hash.h"

struct id_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 marks a free slot */
};

struct id_table {
	struct id_slot *slots;
	uint32_t capacity; /* 0 or a power of two */
	uint32_t count;
};

struct id_probe {
	uint32_t hash;
	uint32_t slot;
	uint32_t id;
};

static inline struct id_probe id_probe_start(uint64_t hash)
{
	return (struct id_probe){ .hash = (uint32_t)hash, .slot = (uint32_t)hash };
}

static inline bool id_table_next(const struct id_table *table, struct id_probe *probe)
{
	if (!table->capacity)
		return false;
	for (;;) {
		struct id_slot slot = table->slots[probe->slot++ & (table->capacity - 1)];

		if (!slot.id_plus_one)
			return false;
		if (slot.hash == probe->hash) {
			probe->id = slot.id_plus_one - 1;
			return true;
		}
	}
}

static inline void id_table_prefetch(const struct id_table *table, uint64_t hash)
{
	if (table->capacity)
		__builtin_prefetch(&table->slots[(uint32_t)hash & (table->capacity - 1)]);
}

#define id_table_for_each_match(probe, table, key_hash)                                    \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses): `probe` is a name being declared */ \
	for (struct id_probe probe = id_probe_start(key_hash); id_table_next(table, &probe);)

/* Returns false without memory. */
MUST_USE bool id_table_insert(struct id_table *table, uint64_t hash, uint32_t id);

/* Leaves the table empty and ready. */
void id_table_free(struct id_table *table);
