/* Memory that never moves and is freed all at once. A zeroed arena is ready. One thread at a time. */
#pragma once

#include "base/common.h"

struct arena {
	struct arena_slab *slabs;
	char *next;
	size_t available;
	size_t slab_size;
};

/* All of these return memory aligned to 8 bytes, or NULL when there is none. */
MUST_USE void *arena_alloc(struct arena *arena, size_t size);
MUST_USE void *arena_zero(struct arena *arena, size_t count, size_t size);

/* The copy is followed by a NUL, so it serves for text too. */
MUST_USE void *arena_copy(struct arena *arena, const void *bytes, size_t size);
MUST_USE char *arena_string(struct arena *arena, const char *text);
MUST_USE PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/* Leaves the arena empty and ready. */
void arena_free(struct arena *arena);
