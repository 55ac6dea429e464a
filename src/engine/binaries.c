#include "engine/binaries.h"

struct error *binaries_reserve(struct binaries *binaries, uint32_t count)
{
	TRY_ALLOC(vector_reserve(&binaries->by_object, count));
	while (binaries->by_object.count < count) {
		struct binary *binary = calloc(1, sizeof(*binary));

		TRY_ALLOC(binary);
		/* Workers mostly hold it for one lookup, which is shorter than a sleep and a wake-up. */
		binary->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
		binaries->by_object.items[binaries->by_object.count++] = binary;
	}
	return NULL;
}

struct error *binaries_acquire(const struct binaries *binaries, const struct object *object,
			       struct binary **binary)
{
	struct error *error = NULL;

	*binary = binaries->by_object.items[object->id];
	pthread_mutex_lock(&(*binary)->lock);
	if (object->kind == OBJECT_BINARY && !(*binary)->image)
		error = image_open(&object->identity, &binaries->search, &(*binary)->image);
	if (error)
		binary_release(binary);
	return error;
}

void binary_release(struct binary **binary)
{
	if (*binary)
		pthread_mutex_unlock(&(*binary)->lock);
	*binary = NULL;
}

void binaries_free(struct binaries *binaries)
{
	vector_for_each(entry, &binaries->by_object) {
		struct binary *binary = *entry;

		cfi_table_destroy(binary->cfi[CFI_EH_FRAME]);
		cfi_table_destroy(binary->cfi[CFI_DEBUG_FRAME]);
		image_close(binary->image);
		map_free(&binary->shown_names);
		map_free(&binary->jit_lines);
		map_free(&binary->nameless_functions);
		vector_free(&binary->symbols_by_hash);
		vector_free(&binary->calls_by_target);
		arena_free(&binary->arena);
		pthread_mutex_destroy(&binary->lock);
		free(binary);
	}
	vector_free(&binaries->by_object);
}
