#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

enum {
	FIRST_SLAB = 1024,
	MAX_SLAB_SIZE = 256 * 1024
};

struct arena_slab {
	struct arena_slab *previous;
	uint64_t bytes[];
};

static void *add_slab(struct arena *arena, size_t size)
{
	struct arena_slab *slab = malloc(sizeof(*slab) + size);

	if (!slab)
		return NULL;
	slab->previous = arena->slabs;
	arena->slabs = slab;
	return slab->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = align_up(size ? size : 1, 8);
	if (size > arena->available) {
		size_t slab_size = min_u64(max_u64(arena->slab_size * 2, FIRST_SLAB), MAX_SLAB_SIZE);

		/* A large request gets a slab of its own, so that the current one keeps its room. */
		if (size > slab_size / 4)
			return add_slab(arena, size);

		char *bytes = add_slab(arena, slab_size);

		if (!bytes)
			return NULL;
		arena->next = bytes;
		arena->available = arena->slab_size = slab_size;
	}

	void *result = arena->next;

	arena->next += size;
	arena->available -= size;
	return result;
}

void *arena_zero(struct arena *arena, size_t count, size_t size)
{
	size_t total;
	void *result = __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);

	return result ? memset(result, 0, total) : NULL;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = arena_alloc(arena, saturating_add(size, 1));

	if (!copy)
		return NULL;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;

	char *copy = arena_copy(arena, text, length);

	free(text);
	return copy;
}

void arena_free(struct arena *arena)
{
	for (struct arena_slab *slab = arena->slabs, *previous; slab; slab = previous) {
		previous = slab->previous;
		free(slab);
	}
	*arena = (struct arena){ 0 };
}
