/* Zend's strings and tables. */
#include "runtime/php/layout.h"

enum {
	MAX_MODULES = 1024
};

/* The allocator's free list overwrites the type, so a string that was just freed is refused. */
bool php_append_string(struct runtime_memory *memory, uint64_t string, size_t max, struct buffer *out)
{
	if ((memory_u32(memory, string + STRING_TYPE) & 0xf) != IS_STRING)
		return false;

	size_t size = min_u64(memory_u64(memory, string + STRING_LENGTH), max);
	char *room = buffer_reserve(out, size);

	if (!room || !memory_read(memory, string + STRING_TEXT, room, size))
		return false;
	out->size += strnlen(room, size);
	return true;
}

uint64_t php_find_module(struct runtime_memory *memory, uint64_t registry, const char *name)
{
	uint64_t bucket = memory_u64(memory, registry + TABLE_BUCKETS);
	uint32_t count = min_u64(memory_u32(memory, registry + TABLE_USED), MAX_MODULES);
	size_t size = strlen(name);
	char text[32];

	for (; count-- && size <= sizeof(text) && !memory->failed; bucket += BUCKET_SIZE) {
		uint64_t key = memory_u64(memory, bucket + BUCKET_KEY);

		if (key && memory_u64(memory, key + STRING_LENGTH) == size &&
		    memory_read(memory, key + STRING_TEXT, text, size) && !memcmp(text, name, size))
			return memory_u64(memory, bucket);
	}
	return 0;
}
