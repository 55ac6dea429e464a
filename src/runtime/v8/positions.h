/* A source position table: from offsets in bytecode or machine code to positions in a script. */
#pragma once

#include "runtime/v8/v8.h"

struct v8_position {
	int32_t script; /* the position in it, or -1 */
	uint32_t call; /* 0 in the function itself, or N in the Nth inlined call */
};

static inline struct v8_position v8_position_of(uint64_t bits)
{
	bool is_external = bits & 1; /* a line of V8's own source */

	return (struct v8_position){ is_external ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
				     bits >> 31 & 0xffff };
}

struct v8_positions {
	struct cursor table;
	bool has_unsigned_offsets;
	int64_t offset; /* -1 is the entry of a function */
	uint64_t bits;
};

static inline struct v8_positions v8_positions_start(const struct v8_walk *v8, const struct buffer *table)
{
	return (struct v8_positions){ cursor_over(table->bytes, table->size, false),
				      v8->version->has_unsigned_offsets, -1 };
}

/* An entry is two differences. The lowest bits of the offset say whether a statement starts. */
static inline bool v8_positions_next(struct v8_positions *positions)
{
	uint32_t offset = cursor_uleb128(&positions->table);
	uint64_t bits = cursor_uleb128(&positions->table);

	positions->offset += offset >> (positions->has_unsigned_offsets ? 2 : 1);
	positions->bits += bits >> 1 ^ -(bits & 1);
	return !positions->table.overrun;
}
