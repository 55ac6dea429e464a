/*
 * Under a preg_ function, code that lies in no loaded object is a compiled pattern. The loader's list is read
 * once, since all libraries that those functions use are there from the start.
 */
#include <link.h>

#include "base/text.h"
#include "runtime/php/jit.h"

enum {
	MAX_OBJECTS = 512
};

/* An object's code lies between its start and its dynamic section. */
struct objects {
	size_t count; /* 0 if they are not known */
	struct php_range ranges[MAX_OBJECTS];
};

/* Only a program has a pointer to the list. For libphp, the handle of any extension is an entry of it. */
static uint64_t first_object(struct runtime_memory *memory, const struct php_layout *layout)
{
	if (layout->loader_debug)
		return memory_u64(memory, layout->loader_debug + offsetof(struct r_debug, r_map));

	uint64_t bucket = memory_u64(memory, layout->module_registry + TABLE_BUCKETS), object = 0;
	uint32_t count = min_u64(memory_u32(memory, layout->module_registry + TABLE_USED), MAX_OBJECTS);

	for (; count-- && !object; bucket += BUCKET_SIZE)
		object = memory_u64(memory, memory_u64(memory, bucket) + MODULE_HANDLE);
	for (uint64_t i = 0, before; object && i < MAX_OBJECTS; i++, object = before)
		if (!(before = memory_u64(memory, object + offsetof(struct link_map, l_prev))))
			return object;
	return 0;
}

static const struct objects *loaded_objects(struct runtime_walk *walk)
{
	static const char key[] = "objects";
	const struct objects *known = walk_recall(walk, key, sizeof(key));
	struct runtime_memory *memory = &walk->memory;

	if (known || memory->failed)
		return known;

	struct objects objects = { 0 };
	uint64_t object = first_object(memory, walk->layout);

	while (object && objects.count < MAX_OBJECTS) {
		uint64_t start = memory_u64(memory, object + offsetof(struct link_map, l_addr));

		objects.ranges[objects.count++] = (struct php_range){
			start, memory_u64(memory, object + offsetof(struct link_map, l_ld)) - start
		};
		object = memory_u64(memory, object + offsetof(struct link_map, l_next));
	}
	objects.count = object || memory->failed ? 0 : objects.count;
	memory->failed = false;
	return walk_remember(walk, key, sizeof(key), &objects, sizeof(objects));
}

bool php_runs_pattern(struct runtime_walk *walk, const struct runtime_function *innermost)
{
	if (!innermost || !innermost->is_label || !text_starts_with(innermost->symbol, "php::preg_"))
		return false;

	const struct objects *objects = loaded_objects(walk);

	for (size_t i = 0; objects && i < objects->count; i++)
		if (php_range_has(objects->ranges[i], walk->program_counter))
			return false;
	return objects && objects->count && !php_range_has(php_jit_buffer(walk), walk->program_counter);
}
