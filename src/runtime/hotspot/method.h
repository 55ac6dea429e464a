/* Java methods: their names, and the lines of their bytecodes. */
#pragma once

#include "base/cursor.h"
#include "runtime/hotspot/code_blob.h"

/* The fields of a ConstMethod. Until a class is unloaded, no other method has the same. */
struct method_header {
	uint64_t bytecodes, pool;
	uint16_t bytecode_size, name, signature, has_lines;
};

struct line_start {
	uint32_t index, line;
};

struct java_method {
	const struct runtime_function *function;
	uint64_t line_count;
	struct line_start lines[]; /* in no order */
};

/* The count of unloaded classes, or ABSENT if the JVM keeps none. */
uint64_t hotspot_epoch(struct runtime_walk *walk);
bool hotspot_epoch_is_unchanged(struct runtime_walk *walk);

/* `method` is the address of a Method. */
bool method_read_header(struct runtime_walk *walk, uint64_t method, struct method_header *header);

/* Returns NULL if that is no method. It uses the walk's last scratch buffer. */
const struct java_method *method_find(struct runtime_walk *walk, const struct method_header *header,
				      uint64_t epoch);

/* Returns 0 if the line is not known. */
uint32_t method_line_at(const struct java_method *method, uint32_t index);

/* HotSpot's variable-length numbers. From JDK 20 on, they never hold a zero byte. */
static inline uint32_t cursor_unsigned5(struct cursor *cursor, const struct hotspot_layout *layout)
{
	enum {
		FIRST_HIGH_BYTE = 192
	};
	uint32_t excluded = layout->version >= 20, sum = 0;

	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint8_t byte = cursor_u8(cursor);

		sum += (byte - excluded) << shift;
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}
