/* What walks keep in their instance. Each walker has the facts that it used lately, and needs no lock for
 * them. */
#include "runtime/walk.h"

static struct recent_fact *recent_slot(struct runtime_walk *walk, const void *key, size_t size)
{
	return &walk->recent[hash_bytes(key, size) % WALK_RECENT_FACTS];
}

/* The caller has the lock. */
static const void *use_fact(struct runtime_walk *walk, struct recent_fact *slot, uint32_t id)
{
	const struct runtime_instance *instance = walk->instance;

	*slot = (struct recent_fact){ instance->number, interner_get(&instance->facts.keys, id),
				      instance->facts.values.items[id] };
	return slot->value;
}

const void *walk_recall(struct runtime_walk *walk, const void *key, size_t key_size)
{
	struct runtime_instance *instance = walk->instance;
	struct recent_fact *slot = recent_slot(walk, key, key_size);

	if (slot->value && slot->instance == instance->number && slot->key.size == key_size &&
	    !memcmp(slot->key.bytes, key, key_size))
		return slot->value;
	pthread_mutex_lock(&instance->lock);

	uint32_t id = interner_find(&instance->facts.keys, key, key_size);
	const void *value = id == NO_ID ? NULL : use_fact(walk, slot, id);

	pthread_mutex_unlock(&instance->lock);
	return value;
}

static const void *unlock_with(struct runtime_walk *walk, const void *kept)
{
	pthread_mutex_unlock(&walk->instance->lock);
	walk->lacks_memory |= !kept;
	return kept;
}

const void *walk_remember(struct runtime_walk *walk, const void *key, size_t key_size, const void *value,
			  size_t value_size)
{
	struct runtime_instance *instance = walk->instance;

	pthread_mutex_lock(&instance->lock);

	const void **kept = map_put_bytes(&instance->facts, key, key_size);

	if (kept && !*kept) {
		*kept = instance_copy(instance, value, value_size);
		__atomic_add_fetch(&instance->size, key_size, __ATOMIC_RELAXED);
	}
	return unlock_with(walk, kept ? use_fact(walk, recent_slot(walk, key, key_size),
						 kept - instance->facts.values.items)
				      : NULL);
}

const void *walk_keep(struct runtime_walk *walk, const void *bytes, size_t size)
{
	pthread_mutex_lock(&walk->instance->lock);
	return unlock_with(walk, instance_copy(walk->instance, bytes, size));
}

void *walk_thread_cache(struct runtime_walk *walk, size_t size)
{
	CLEANUP(free_pointer) void *zeros = walk->thread->cache ? NULL : calloc(1, size);

	if (zeros)
		walk->thread->cache = (void *)walk_keep(walk, zeros, size);
	return walk->thread->cache;
}

const char *walk_keep_text(struct runtime_walk *walk, const char *text)
{
	pthread_mutex_lock(&walk->instance->lock);
	return unlock_with(walk, instance_text(walk->instance, text));
}

/* Replaces a text, which may be NULL, by the instance's own. */
static bool keep_name(struct runtime_walk *walk, const char **text)
{
	return !*text || (strlen(*text) <= WALK_MAX_TEXT && (*text = walk_keep_text(walk, *text)));
}

const void *walk_recall_pointer(struct runtime_walk *walk, const void *key, size_t key_size)
{
	const void *const *known = walk_recall(walk, key, key_size);

	return known ? *known : NULL;
}

const void *walk_remember_pointer(struct runtime_walk *walk, const void *key, size_t key_size,
				  const void *pointer)
{
	const void *const *kept =
		pointer ? walk_remember(walk, key, key_size, &pointer, sizeof(pointer)) : NULL;

	return kept ? *kept : NULL;
}

const struct runtime_function *walk_function(struct runtime_walk *walk, struct runtime_function function)
{
	if (!function.symbol || !keep_name(walk, &function.symbol) || !keep_name(walk, &function.file))
		return NULL;
	function.runtime = walk->instance->runtime;
	return walk_keep(walk, &function, sizeof(function));
}

const struct runtime_function *walk_intern_function(struct runtime_walk *walk, const void *key,
						    size_t key_size, struct runtime_function function)
{
	return walk_recall_pointer(walk, key, key_size)
		       ?: walk_remember_pointer(walk, key, key_size, walk_function(walk, function));
}

static bool keep_lines(struct runtime_walk *walk, struct sonde_jit_code *code)
{
	struct sonde_jit_line *lines =
		(struct sonde_jit_line *)walk_keep(walk, code->lines, code->line_count * sizeof(*lines));

	for (size_t i = 0; lines && i < code->line_count; i++) {
		if (i && code->lines[i].file == code->lines[i - 1].file)
			lines[i].file = lines[i - 1].file;
		else if (!keep_name(walk, &lines[i].file))
			return false;
	}
	code->lines = lines;
	return lines;
}

static bool keep_calls(struct runtime_walk *walk, struct sonde_jit_code *code)
{
	struct sonde_jit_inlined_call *calls = (struct sonde_jit_inlined_call *)walk_keep(
		walk, code->calls, code->call_count * sizeof(*calls));

	for (size_t i = 0; calls && i < code->call_count; i++)
		if (!keep_name(walk, &calls[i].name) || !keep_name(walk, &calls[i].file))
			return false;
	code->calls = calls;
	return calls;
}

const struct runtime_code *walk_keep_code(struct runtime_walk *walk, const struct sonde_jit_code *code)
{
	struct runtime_instance *instance = walk->instance;
	struct runtime_code kept = {
		*code, instance->number << 32 | __atomic_add_fetch(&instance->code_count, 1, __ATOMIC_RELAXED)
	};

	kept.code.size = sizeof(kept.code);
	if (!code->code_size || code->code_size > WALK_MAX_CODE_SIZE || !keep_name(walk, &kept.code.name) ||
	    !keep_lines(walk, &kept.code) || !keep_calls(walk, &kept.code))
		return NULL;
	kept.code.bytes = walk_keep(walk, code->bytes, code->code_size);
	kept.code.eh_frame = code->eh_frame ? walk_keep(walk, code->eh_frame, code->eh_frame_size) : NULL;
	return walk->lacks_memory ? NULL : walk_keep(walk, &kept, sizeof(kept));
}
