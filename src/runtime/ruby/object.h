/* Ruby's objects, as far as names need them. What has not the expected type counts as a read that failed. */
#pragma once

#include "runtime/ruby/layout.h"

enum ruby_type {
	TYPE_CLASS = 0x02,
	TYPE_MODULE = 0x03,
	TYPE_STRING = 0x05,
	TYPE_ARRAY = 0x07,
	TYPE_DATA = 0x0c,
	TYPE_MOVED = 0x1e,
	/* Internal objects have a second type, in bits 12 to 15. */
	TYPE_INTERNAL = 0x1a,
	TYPE_SPECIAL_VARIABLES = 0x2000 | TYPE_INTERNAL,
	TYPE_METHOD_ENTRY = 0x6000 | TYPE_INTERNAL,
	TYPE_ISEQ = 0x7000 | TYPE_INTERNAL
};

enum {
	RUBY_MAX_TEXT = 1000 /* a longer string is cut */
};

struct ruby_heap {
	const struct ruby_layout *layout;
	struct runtime_memory *memory;
};

static inline bool ruby_is_pointer(uint64_t value)
{
	return value >= 4096 && value < 1ULL << 56 && !(value & 7);
}

/* Returns 0 for an immediate value. `object` follows an object that the collector has just moved. */
unsigned ruby_type_of(struct ruby_heap heap, uint64_t *object);

bool ruby_append_string(struct ruby_heap heap, uint64_t string, struct buffer *out);
bool ruby_string_equals(struct ruby_heap heap, uint64_t string, const char *text);

/* Returns 0 past the array's end. */
uint64_t ruby_array_at(struct ruby_heap heap, uint64_t array, uint64_t index);

static inline uint64_t ruby_serial_of(const struct ruby_layout *layout, uint64_t id)
{
	return id > layout->version.last_operator ? id >> 4 : id;
}

/* Returns the string that an ID stands for, or something that is no string. */
uint64_t ruby_serial_name(struct ruby_heap heap, uint64_t serial);

/*
 * Appends "Foo#", or "Foo." for a singleton class, or nothing for an owner without a name. Returns false if
 * the owner may yet get a name.
 */
bool ruby_append_owner(struct ruby_heap heap, uint64_t owner, struct buffer *out);
