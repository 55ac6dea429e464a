/*
 * Sorting and searching for arrays of structs whose first member is a uint64_t key, usually an address.
 * The sort is a stable radix sort, which keeps aliases in the order of their file and calls no comparator.
 */
#pragma once

#include "base/search.h"

/* Returns false without memory. */
MUST_USE bool sort_by_key(void *items, size_t count, size_t item_size);

static inline uint64_t key_at(const void *items, size_t index, size_t item_size)
{
	return *(const uint64_t *)((const char *)items + index * item_size);
}

/* How many of the sorted items have a key that is at most `key`. */
static inline size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	return search_boundary(i, 0, count, key_at(items, i, item_size) <= key);
}

#define vector_sort_by_key(vector) sort_by_key((vector)->items, (vector)->count, sizeof(*(vector)->items))
#define vector_count_up_to(vector, key) \
	count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items), key)
