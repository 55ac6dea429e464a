/* Objects on V8's heap. A pointer to one has its lowest bit set; a Smi is an integer in the upper half. */
#pragma once

#include "runtime/v8/v8.h"

enum {
	V8_NO_TYPE = -2,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_ITEMS = 16
};

static inline bool v8_is_object(uint64_t word)
{
	return (word & 7) == 1 && word >> 16 && !(word >> 56);
}

static inline uint64_t v8_field(struct v8_walk *v8, uint64_t object, uint64_t offset)
{
	return memory_u64(v8->memory, object - 1 + offset);
}

static inline uint32_t v8_field_u32(struct v8_walk *v8, uint64_t object, uint64_t offset)
{
	return memory_u32(v8->memory, object - 1 + offset);
}

static inline int32_t v8_smi(struct v8_walk *v8, uint64_t object, uint64_t offset)
{
	uint64_t word = v8_field(v8, object, offset);

	v8->memory->failed |= (uint32_t)word != 0;
	return (int32_t)(word >> 32);
}

/* Fails the walk if the array has no such item. A weak pointer is made strong. */
uint64_t v8_item(struct v8_walk *v8, uint64_t array, uint64_t index);

/* The instance type of any word, or V8_NO_TYPE; this never fails the walk. */
int32_t v8_type(struct v8_walk *v8, uint64_t word);

/* Returns `word`, and fails the walk unless that is an object of the type. */
static inline uint64_t v8_expect(struct v8_walk *v8, uint64_t word, int32_t type)
{
	v8->memory->failed |= v8_type(v8, word) != type;
	return word;
}

/* Appends the contents of a byte array. A Smi or an oddball in its place counts as an empty one. */
void v8_append_bytes(struct v8_walk *v8, uint64_t array, struct buffer *out);

bool v8_is_string(struct v8_walk *v8, uint64_t word);

/* In UTF-16 units, as all positions in a script are. */
static inline uint32_t v8_string_length(struct v8_walk *v8, uint64_t string)
{
	return v8_field_u32(v8, string, 12);
}

/* Some of a string: Latin-1 with a `width` of 1, or UTF-16 with 2. */
struct v8_piece {
	const uint8_t *bytes;
	size_t count, width;
};

static inline uint16_t v8_piece_unit(struct v8_piece piece, size_t index)
{
	return piece.width == 1 ? piece.bytes[index] : load_u16(piece.bytes + 2 * index, false);
}

/* Shows the first `count` units of a string to `take`, in order. */
void v8_read_string(struct v8_walk *v8, uint64_t string, uint32_t count,
		    void (*take)(void *context, struct v8_piece piece), void *context);

/* Appends up to `max` units of a string as UTF-8, with spaces for NULs; nothing for another kind of value. */
void v8_append_string(struct v8_walk *v8, uint64_t word, uint32_t max, struct buffer *out);
