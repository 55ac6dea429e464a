/*
 * The bounds-checked reader behind all binary parsing. A read past the end gives zero (or NULL), empties
 * the cursor and sets `overrun`, so a parser reads a whole structure and checks once.
 * Nothing needs to be aligned.
 */
#pragma once

#include "base/common.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool swapped; /* the data's byte order is not this machine's */
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swapped)
{
	return (struct cursor){ bytes, size, swapped, false };
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->left = 0;
	cursor->overrun = true;
}

/* Steps over `size` bytes and returns where they start. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (UNLIKELY(size > cursor->left)) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline const uint8_t *cursor_array(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
	uint64_t size;

	return cursor_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* Steps over `size` bytes and returns a cursor over just those. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor_bytes(cursor, size);

	return (struct cursor){ start, cursor->overrun ? 0 : size, cursor->swapped, cursor->overrun };
}

/* Loads from a place whose bounds are already checked. */
static inline uint16_t load_u16(const void *at, bool swapped)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return UNLIKELY(swapped) ? __builtin_bswap16(value) : value;
}

static inline uint32_t load_u32(const void *at, bool swapped)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return UNLIKELY(swapped) ? __builtin_bswap32(value) : value;
}

static inline uint64_t load_u64(const void *at, bool swapped)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return UNLIKELY(swapped) ? __builtin_bswap64(value) : value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 1);

	return at ? *at : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 2);

	return at ? load_u16(at, cursor->swapped) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 4);

	return at ? load_u32(at, cursor->swapped) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 8);

	return at ? load_u64(at, cursor->swapped) : 0;
}

/* Steps over a string and its NUL. Returns "" if the NUL is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *end = cursor->at ? memchr(cursor->at, 0, cursor->left) : NULL;
	const uint8_t *start = cursor_bytes(cursor, end ? (uint64_t)(end - cursor->at) + 1 : UINT64_MAX);

	return start ? (const char *)start : "";
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return value;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}
