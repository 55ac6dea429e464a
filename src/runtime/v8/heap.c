#include "runtime/v8/heap.h"

enum {
	MAP_TYPE = 12,
	ODDBALL_TYPE = 131,
	MAX_BYTES = 8 << 20,
	WEAK_BIT = 2,

	FIRST_OTHER_TYPE = 128, /* the types before it are strings, and consist of these bits */
	STRING_SHAPE = 7,
	STRING_IS_LATIN1 = 8,
	STRING_IS_UNCACHED = 16,
	STRING_IS_NOT_INTERNALIZED = 32,

	STRING_FIRST = 16, /* its characters, or its first field */
	STRING_SECOND = 24,
	STRING_PIECE = 32 << 10,
	MAX_PENDING = 4096
};

enum string_shape {
	SEQUENTIAL,
	CONS,
	EXTERNAL,
	SLICED /* the only other is a thin string, which just points to one of these */
};

uint64_t v8_item(struct v8_walk *v8, uint64_t array, uint64_t index)
{
	v8->memory->failed |= index >= (uint32_t)v8_smi(v8, array, V8_ARRAY_LENGTH);
	return v8_field(v8, array, V8_ARRAY_ITEMS + 8 * index) & ~(uint64_t)WEAK_BIT;
}

static int32_t type_of_map(struct v8_walk *v8, uint64_t map)
{
	if (!v8_is_object(map))
		return V8_NO_TYPE;

	/* The cache holds the type plus 1, under a key that no object has. */
	uintptr_t known = (uintptr_t)v8_cache_find(v8, map | WEAK_BIT);

	if (!known && v8_is_object(v8_peek(v8, map - 1))) {
		known = (uint16_t)v8_peek(v8, map - 1 + MAP_TYPE) + 1;
		v8_cache_add(v8, map | WEAK_BIT, (const void *)known); /* NOLINT(performance-no-int-to-ptr) */
	}
	return known ? (int32_t)known - 1 : V8_NO_TYPE;
}

/*
 * While the collector runs, an object that it has copied has the copy's address in place of its map, and is
 * otherwise whole. But a string may be forwarded to one of another shape.
 */
int32_t v8_type(struct v8_walk *v8, uint64_t word)
{
	uint64_t map = v8_is_object(word) ? v8_peek(v8, word - 1) : 0;

	if (map % 8 || !v8->collections.state)
		return type_of_map(v8, map);

	int32_t type = type_of_map(v8, v8_peek(v8, map));

	return type < FIRST_OTHER_TYPE ? V8_NO_TYPE : type;
}

void v8_append_bytes(struct v8_walk *v8, uint64_t array, struct buffer *out)
{
	int32_t type = v8_type(v8, array);

	if (!(array & 1) || type == ODDBALL_TYPE)
		return;

	uint32_t size = v8_smi(v8, array, V8_ARRAY_LENGTH);
	char *room = size <= MAX_BYTES && type >= FIRST_OTHER_TYPE ? buffer_reserve(out, size) : NULL;

	if (room && (size > MEMORY_BLOCK_SIZE ? memory_read_uncached : memory_read)(
			    v8->memory, array - 1 + V8_ARRAY_ITEMS, room, size))
		out->size += size;
	else
		v8_fail(v8);
}

/* An object without a type fails the walk, since it may be a string that is being moved. */
bool v8_is_string(struct v8_walk *v8, uint64_t word)
{
	int32_t type = v8_type(v8, word);

	v8->memory->failed |= (word & 1) && type == V8_NO_TYPE;
	return type >= 0 && type < FIRST_OTHER_TYPE;
}

/* Some units of a string that are still to be read. */
struct span {
	uint64_t string;
	uint32_t start, count;
};

/* The program may flatten, internalize or externalize the string meanwhile, which changes its map. */
static void read_flat(struct v8_walk *v8, struct span span, int32_t type,
		      void (*take)(void *, struct v8_piece), void *context)
{
	uint8_t bytes[STRING_PIECE];
	size_t width = type & STRING_IS_LATIN1 ? 1 : 2;
	uint64_t units = span.string - 1 + STRING_FIRST;

	if ((type & STRING_SHAPE) == EXTERNAL && (type & STRING_IS_UNCACHED))
		units = memory_u64(v8->memory, v8_field(v8, span.string, STRING_FIRST) + 8);
	else if ((type & STRING_SHAPE) == EXTERNAL)
		units = v8_field(v8, span.string, STRING_SECOND);
	for (size_t done = 0, count; done < span.count; done += count) {
		count = min_u64(span.count - done, sizeof(bytes) / width);
		if (!(span.count > MEMORY_BLOCK_SIZE ? memory_read_uncached : memory_read)(
			    v8->memory, units + (span.start + done) * width, bytes, count * width))
			return;
		take(context, (struct v8_piece){ bytes, count, width });
	}
	if ((type & STRING_IS_NOT_INTERNALIZED) && !memory_is_unchanged(v8->memory, span.string - 1, 8))
		v8_fail(v8);
}

void v8_read_string(struct v8_walk *v8, uint64_t string, uint32_t count,
		    void (*take)(void *context, struct v8_piece piece), void *context)
{
	CLEANUP(vector_cleanup) VECTOR(struct span) pending = { 0 };
	struct span span = { string, 0, count };

	while (!v8->memory->failed && (span.count || pending.count)) {
		if (!span.count)
			span = pending.items[--pending.count];
		if (!v8_is_string(v8, span.string) ||
		    (uint64_t)span.start + span.count > v8_string_length(v8, span.string)) {
			v8_fail(v8);
			return;
		}

		int32_t type = v8_type(v8, span.string), shape = type & STRING_SHAPE;

		if (shape == SEQUENTIAL || shape == EXTERNAL) {
			read_flat(v8, span, type, take, context);
			span.count = 0;
			continue;
		}

		uint64_t first = v8_field(v8, span.string, STRING_FIRST);

		if (shape == SLICED) {
			span.start += v8_smi(v8, span.string, STRING_SECOND);
		} else if (shape == CONS) {
			uint32_t length = v8_string_length(v8, first), skipped = min_u64(span.start, length);
			uint32_t taken = min_u64(span.count, length - skipped);
			struct span rest = { v8_field(v8, span.string, STRING_SECOND), span.start - skipped,
					     span.count - taken };

			if (rest.count && (pending.count == MAX_PENDING || !vector_push(&pending, rest)))
				v8_fail(v8);
			span.count = taken;
		}
		span.string = first;
	}
}

struct encoder {
	struct buffer *out;
	uint32_t high_surrogate;
};

static void encode(void *context, struct v8_piece piece)
{
	struct encoder *encoder = context;
	char *start = buffer_reserve(encoder->out, 3 * piece.count + 1), *at = start;

	for (size_t i = 0; start && i < piece.count; i++) {
		uint32_t point = v8_piece_unit(piece, i) ?: ' ', high = encoder->high_surrogate;

		encoder->high_surrogate = point >> 10 == 0xd800 >> 10 ? point : 0;
		if (encoder->high_surrogate)
			continue;
		if (point >> 10 == 0xdc00 >> 10)
			point = high ? 0x10000 + ((high & 0x3ff) << 10 | (point & 0x3ff)) : 0xfffd;

		int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*at++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
		while (more--)
			*at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	}
	encoder->out->size += at - start;
}

void v8_append_string(struct v8_walk *v8, uint64_t word, uint32_t max, struct buffer *out)
{
	if (v8_is_string(v8, word))
		v8_read_string(v8, word, min_u64(v8_string_length(v8, word), max), encode,
			       &(struct encoder){ out });
	v8->memory->failed |= out->failed;
}
