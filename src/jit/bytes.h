/*
 * Binary output that starts in the caller's memory and moves to the heap if it outgrows that. After a failed
 * allocation it drops what it is given and sets `failed`, so a writer appends freely and checks once.
 * Numbers are little-endian.
 *
 * This layer is linked into other people's programs. So it takes only inline code from base/, and each of its
 * own global names starts with "sonde_".
 */
#pragma once

#include <endian.h>

#include "base/common.h"

struct bytes {
	uint8_t *start;
	size_t size, capacity;
	bool on_heap, failed;
};

#define BYTES_IN(array) ((struct bytes){ .start = (array), .capacity = sizeof(array) })

bool sonde_bytes_grow(struct bytes *out, size_t extra);

/* Adds `size` bytes for the caller to fill, or returns NULL. */
static inline uint8_t *bytes_extend(struct bytes *out, size_t size)
{
	if (UNLIKELY(size >= out->capacity - out->size) && !sonde_bytes_grow(out, size))
		return NULL;
	out->size += size;
	return out->start + out->size - size;
}

static inline void put_bytes(struct bytes *out, const void *bytes, size_t size)
{
	uint8_t *destination = bytes_extend(out, size);

	if (destination && size)
		memcpy(destination, bytes, size);
}

static inline void put_zeros(struct bytes *out, size_t size)
{
	uint8_t *destination = bytes_extend(out, size);

	if (destination)
		memset(destination, 0, size);
}

/* Pads what was added since `from` to a multiple of `alignment`. */
static inline void put_padding(struct bytes *out, size_t from, size_t alignment)
{
	put_zeros(out, (from - out->size) & (alignment - 1));
}

static inline void put_number(struct bytes *out, uint64_t value, size_t width)
{
	value = htole64(value);
	put_bytes(out, &value, width);
}

/* With its NUL. NULL stands for "". */
static inline void put_string(struct bytes *out, const char *text)
{
	put_bytes(out, text ? text : "", text ? strlen(text) + 1 : 1);
}

static inline void put_uleb128(struct bytes *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_number(out, value | 0x80, 1);
	put_number(out, value, 1);
}

static inline void put_sleb128(struct bytes *out, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		put_number(out, value | 0x80, 1);
	put_number(out, value & 0x7f, 1);
}

static inline void patch_u32(struct bytes *out, size_t at, uint32_t value)
{
	value = htole32(value);
	if (!out->failed)
		memcpy(out->start + at, &value, 4);
}

/* DWARF's units and entries start with the number of bytes that follow. */
static inline size_t begin_length(struct bytes *out)
{
	put_number(out, 0, 4);
	return out->size - 4;
}

static inline void end_length(struct bytes *out, size_t at)
{
	patch_u32(out, at, out->size - at - 4);
}

static inline void bytes_free(struct bytes *out)
{
	if (out->on_heap)
		free(out->start);
}
