#include "runtime/instance.h"

enum {
	ENTRY_OVERHEAD = 48, /* about what the tables take for each thing in them */
	MIN_ENDED_IDS = 256
};

struct runtime_instance *instance_create(const struct runtime *runtime, const void *layout, uint64_t number)
{
	struct runtime_instance *instance = malloc(sizeof(*instance) + runtime->layout_size);

	if (!instance)
		return NULL;
	/* A walk that sleeps on the lock lets its thread run on, so it spins first. */
	*instance = (struct runtime_instance){ runtime, number, .references = 1,
					       .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
	memcpy(instance->layout, layout, runtime->layout_size);
	return instance;
}

struct runtime_instance *instance_hold(struct runtime_instance *instance)
{
	__atomic_add_fetch(&instance->references, 1, __ATOMIC_RELAXED);
	return instance;
}

void instance_release(struct runtime_instance *instance)
{
	if (!instance || __atomic_sub_fetch(&instance->references, 1, __ATOMIC_ACQ_REL))
		return;
	map_free(&instance->facts);
	map_free(&instance->threads);
	interner_free(&instance->texts);
	arena_free(&instance->arena);
	pthread_mutex_destroy(&instance->lock);
	free(instance);
}

static void count_bytes(struct runtime_instance *instance, size_t size)
{
	__atomic_add_fetch(&instance->size, size + ENTRY_OVERHEAD, __ATOMIC_RELAXED);
}

void *instance_copy(struct runtime_instance *instance, const void *bytes, size_t size)
{
	count_bytes(instance, size);
	return arena_copy(&instance->arena, size ? bytes : "", size);
}

const char *instance_text(struct runtime_instance *instance, const char *text)
{
	uint32_t before = interner_count(&instance->texts);
	const char *kept = interner_text(&instance->texts, text, strlen(text));

	if (interner_count(&instance->texts) > before)
		count_bytes(instance, strlen(text));
	return kept;
}

static struct runtime_thread *add_thread(struct runtime_instance *instance, int32_t tid)
{
	struct runtime_thread *spare = instance->spare_threads;

	if (!spare)
		return instance_copy(instance, &(struct runtime_thread){ tid }, sizeof(*spare));
	instance->spare_threads = spare->next_spare;
	*spare = (struct runtime_thread){ tid, .cache = spare->cache };
	return spare;
}

static bool claim(struct runtime_thread *thread)
{
	return thread && !__atomic_exchange_n(&thread->is_busy, true, __ATOMIC_ACQUIRE);
}

struct runtime_thread *instance_take_thread(struct runtime_instance *instance, int32_t tid)
{
	pthread_mutex_lock(&instance->lock);

	struct runtime_thread **known = map_put(&instance->threads, &tid);

	if (known && !*known)
		*known = add_thread(instance, tid);

	struct runtime_thread *thread = known && claim(*known) ? *known : NULL;

	pthread_mutex_unlock(&instance->lock);
	return thread;
}

/* Without memory, the ids stay. */
static void drop_ended_ids(struct runtime_instance *instance)
{
	runtime_threads living = { 0 };

	instance->ended_count = 0;
	vector_for_each(thread, &instance->threads.values) {
		struct runtime_thread **kept = *thread ? map_put(&living, &(*thread)->tid) : NULL;

		if (kept) {
			*kept = *thread;
		} else if (*thread) {
			map_free(&living);
			return;
		}
	}
	map_free(&instance->threads);
	instance->threads = living;
}

void instance_end_thread(struct runtime_instance *instance, int32_t tid)
{
	pthread_mutex_lock(&instance->lock);

	struct runtime_thread **known = map_get(&instance->threads, &tid);

	if (known && claim(*known)) {
		(*known)->next_spare = instance->spare_threads;
		instance->spare_threads = *known;
		*known = NULL;
		if (++instance->ended_count > instance->threads.values.count / 2 + MIN_ENDED_IDS)
			drop_ended_ids(instance);
	}
	pthread_mutex_unlock(&instance->lock);
}
