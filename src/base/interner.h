/*
 * Gives each distinct run of bytes (a name, a stack, a key struct without padding) a dense id, in order
 * of first appearance. With a vector indexed by those ids it is a hash map.
 * A zeroed interner is empty and ready. Any number of threads may read while none adds.
 */
#pragma once

#include "base/arena.h"
#include "base/id_table.h"
#include "base/vector.h"

struct interned {
	const void *bytes; /* aligned to 8, followed by a NUL, and never moved */
	size_t size;
};

struct interner {
	VECTOR(struct interned) entries;
	struct id_table index;
	struct arena arena;
};

/* Returns NO_ID without memory. The id of something new is the count before the call. */
MUST_USE uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);

enum {
	INTERNER_BATCH = 32
};

/*
 * interner_add() for up to INTERNER_BATCH keys in turn. In a large table it is faster, since their cache
 * misses overlap, also those in `values`, the caller's array by id. Returns false without memory.
 */
MUST_USE bool interner_add_batch(struct interner *interner, const struct interned *keys, size_t count,
				 uint32_t *ids, const void *values, size_t value_size);

/* Returns NO_ID if the bytes were never added. */
uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);

/* Returns the one stored copy of `text`, so that equal texts have equal pointers; NULL without memory. */
MUST_USE const char *interner_text(struct interner *interner, const char *text, size_t length);

static inline uint32_t interner_count(const struct interner *interner)
{
	return (uint32_t)interner->entries.count;
}

static inline struct interned interner_get(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id];
}

/* Leaves the interner empty and ready. */
void interner_free(struct interner *interner);

/* A hash map from a key struct without padding, or a number, to a value. A zeroed map is ready. */
#define MAP(type)                     \
	struct {                      \
		struct interner keys; \
		VECTOR(type) values;  \
	}

/* A pointer to the value of `*key`, or NULL. It lasts until the next map_put(). */
#define map_get(map, key)                                                           \
	({                                                                          \
		uint32_t found_ = interner_find(&(map)->keys, key, sizeof(*(key))); \
		found_ == NO_ID ? NULL : &(map)->values.items[found_];              \
	})

/* Like map_get(), but adds a zeroed value for a new key. NULL without memory. */
#define map_put(map, key) map_put_bytes(map, key, sizeof(*(key)))

#define map_put_bytes(map, key, key_size)                                               \
	({                                                                              \
		uint32_t put_ = vector_reserve(&(map)->values, (map)->values.count + 1) \
					? interner_add(&(map)->keys, key, key_size)     \
					: NO_ID;                                        \
		if (put_ != NO_ID && put_ == (map)->values.count)                       \
			memset(&(map)->values.items[(map)->values.count++], 0,          \
			       vector_item_size(&(map)->values));                       \
		put_ == NO_ID ? NULL : &(map)->values.items[put_];                      \
	})

#define map_free(map) (interner_free(&(map)->keys), vector_free(&(map)->values))

/* For CLEANUP on any map. */
static inline void map_cleanup(void *map)
{
	struct interner *keys = map;

	interner_free(keys);
	vector_cleanup(keys + 1);
}
