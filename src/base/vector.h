/*
 * Typed growable arrays. A zeroed vector is empty and ready. Growing moves the items.
 * Whatever allocates reports failure and then leaves the vector as it was.
 * The macros evaluate their `vector` argument more than once.
 */
#pragma once

#include "base/common.h"

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;

MUST_USE bool vector_grow_(void *items_address, size_t *capacity, size_t wanted, size_t item_size);
MUST_USE bool vector_resize_(void *items_address, size_t *count, size_t *capacity, size_t wanted,
			     size_t item_size);

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

/* Makes room for `wanted` items in all. */
#define vector_reserve(vector, wanted)             \
	(LIKELY((wanted) <= (vector)->capacity) || \
	 vector_grow_(&(vector)->items, &(vector)->capacity, (wanted), vector_item_size(vector)))

/* Sets the count; new items are zero. */
#define vector_resize(vector, wanted)                                                     \
	vector_resize_(&(vector)->items, &(vector)->count, &(vector)->capacity, (wanted), \
		       vector_item_size(vector))

/* Appends a value, which may be a compound literal. */
#define vector_push(vector, ...)                        \
	(vector_reserve(vector, (vector)->count + 1) && \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* Removes the first `dropped` items, of which there are at least so many. */
#define vector_drop_first(vector, dropped)                                                    \
	((dropped) ? (void)memmove((vector)->items, (vector)->items + (dropped),              \
				   ((vector)->count -= (dropped)) * vector_item_size(vector)) \
		   : (void)0)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_free(vector) \
	(free((vector)->items), (vector)->items = NULL, (void)((vector)->count = (vector)->capacity = 0))

/* `item` is declared here, as a pointer to each item in turn. */
#define vector_for_each(item, vector)                                                                  \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses): `item` is a name being declared */              \
	for (__auto_type item = (vector)->items; (item) && (item) < (vector)->items + (vector)->count; \
	     (item)++)

#define vector_sort(vector, compare)                                                                      \
	((vector)->count > 1 ? qsort((vector)->items, (vector)->count, vector_item_size(vector), compare) \
			     : (void)0)

static inline bool u32_vector_has(const u32_vector *vector, uint32_t value)
{
	vector_for_each(item, vector)
		if (*item == value)
			return true;
	return false;
}

/* For CLEANUP on any vector. */
static inline void vector_cleanup(void *vector)
{
	free_pointer(vector);
}
