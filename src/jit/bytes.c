#include "jit/bytes.h"

enum {
	MIN_CAPACITY = 1024
};

bool sonde_bytes_grow(struct bytes *out, size_t extra)
{
	uint64_t capacity = max_u64(saturating_add(out->size * 2ULL + 1, extra), MIN_CAPACITY);
	uint8_t *start = NULL;

	if (!out->failed && capacity <= SIZE_MAX / 4)
		start = realloc(out->on_heap ? out->start : NULL, capacity);
	if (!start) {
		out->failed = true;
		out->capacity = out->size;
		return false;
	}
	if (!out->on_heap && out->size)
		memcpy(start, out->start, out->size);
	out->start = start;
	out->capacity = capacity;
	out->on_heap = true;
	return true;
}
