#include "runtime/php/frames.h"

enum {
	MAX_NAME = 512,
	MAX_FILE = 3000
};

/* An anonymous class's name goes on after a NUL. A closure's has changed over the versions, so it gets its
 * line. */
static bool append_name(struct runtime_memory *memory, uint64_t function, uint32_t line, struct buffer *out)
{
	uint64_t name = memory_u64(memory, function + FUNCTION_NAME);
	uint64_t scope = name ? memory_u64(memory, function + FUNCTION_SCOPE) : 0;
	uint32_t flags = memory_u32(memory, function + FUNCTION_FLAGS);

	if (scope) {
		if (!php_append_string(memory, memory_u64(memory, scope + CLASS_NAME), MAX_NAME, out))
			return false;
		buffer_string(out, "::");
	}
	if (!name) {
		buffer_string(out, "{main}");
	} else if (line && (flags & (ACC_CLOSURE | ACC_FAKE_CLOSURE)) == ACC_CLOSURE) {
		buffer_string(out, "{closure:");
		buffer_unsigned(out, line);
		buffer_char(out, '}');
	} else {
		return php_append_string(memory, name, MAX_NAME, out);
	}
	return true;
}

/* The key is the symbol, its NUL and the first line. */
const struct runtime_function *php_name_function(struct runtime_walk *walk, uint64_t function)
{
	const struct php_offsets *at = &((const struct php_layout *)walk->layout)->at;
	struct runtime_memory *memory = &walk->memory;
	struct buffer *key = &walk->scratch[0];
	bool is_internal = memory_u8(memory, function + FUNCTION_TYPE) == TYPE_INTERNAL;
	uint32_t line = is_internal ? 0 : memory_u32(memory, function + at->line_start);

	key->size = 0;
	buffer_string(key, "php::");
	if (!append_name(memory, function, line, key))
		return NULL;

	size_t file = key->size + 1;

	if (!is_internal) {
		buffer_char(key, ':');
		if (!php_append_string(memory, memory_u64(memory, function + at->filename), MAX_FILE, key))
			return NULL;
	}
	buffer_char(key, '\0');
	buffer_append(key, &line, sizeof(line));
	if (key->failed || memory->failed)
		return NULL;

	return walk_intern_function(walk, key->bytes, key->size,
				    (struct runtime_function){ key->bytes,
							       is_internal ? NULL : key->bytes + file, line,
							       .is_label = is_internal });
}
