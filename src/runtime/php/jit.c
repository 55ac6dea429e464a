/*
 * The JIT's buffer is the reserved end of opcache's shared memory, which starts with a description of itself.
 * Up to 8.4 opcache is a library of its own, so the pointer to that is searched for in the library's data.
 */
#include "runtime/php/jit.h"

enum {
	SHARED_SEGMENTS = 0,
	SHARED_RESERVED = 64,
	SHARED_RESERVED_SIZE = 72,
	SEGMENT_END = 8,
	SEGMENT_START = 24,
	PAGE = 4096,
	MAX_DATA = 256 << 10,
	MAX_CANDIDATES = 4096 /* the tables of its assembler have about 1,200 */
};

/* Returns whether `globals` is a zend_smm_shared_globals. */
static bool read_shared_globals(struct runtime_memory *memory, uint64_t globals, struct php_range *buffer)
{
	uint64_t segments = memory_u64(memory, globals + SHARED_SEGMENTS);

	if (segments - globals >= PAGE)
		return false;

	uint64_t segment = memory_u64(memory, segments), start = memory_u64(memory, segment + SEGMENT_START);
	uint64_t reserved = memory_u64(memory, globals + SHARED_RESERVED);

	if (globals - start >= PAGE)
		return false;
	if (reserved == start + memory_u64(memory, segment + SEGMENT_END))
		*buffer = (struct php_range){ reserved, memory_u64(memory, globals + SHARED_RESERVED_SIZE) };
	return true;
}

/* The module's entry may be a copy, but its list of functions lies just before the library's variables. */
static void search_data(struct runtime_memory *memory, uint64_t module, struct php_range *buffer)
{
	uint64_t words[PAGE / sizeof(uint64_t)],
		start = memory_u64(memory, module + MODULE_FUNCTIONS) & -(uint64_t)PAGE;
	unsigned tried = 0;

	for (uint64_t done = 0; done < MAX_DATA && memory_read_uncached(memory, start + done, words, PAGE);
	     done += PAGE)
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (words[i] >> 20 && !(words[i] >> 48) && !(words[i] % PAGE) &&
			    (tried++ == MAX_CANDIDATES || read_shared_globals(memory, words[i], buffer)))
				return;
}

struct php_range php_jit_buffer(struct runtime_walk *walk)
{
	static const char key[] = "JIT";
	const struct php_layout *layout = walk->layout;
	const struct php_range *known = walk_recall(walk, key, sizeof(key));
	struct runtime_memory *memory = &walk->memory;
	struct php_range buffer = { 0 };

	if (known || memory->failed)
		return known ? *known : buffer;

	uint64_t globals = layout->shared_globals ? memory_u64(memory, layout->shared_globals) : 0;
	uint64_t module =
		layout->shared_globals ? 0 : php_find_module(memory, layout->module_registry, "zend opcache");

	if (memory->failed)
		return buffer;
	if (globals)
		read_shared_globals(memory, globals, &buffer);
	if (module)
		search_data(memory, module, &buffer);
	memory->failed = false;
	walk_remember(walk, key, sizeof(key), &buffer, sizeof(buffer));
	return buffer;
}
