#include "timeline/jit/store.h"

#include "base/file.h"

enum {
	MAX_IN_MEMORY = 4 << 20
};

static struct error *spill(struct jit_store *store)
{
	if (!store->has_file)
		TRY(file_open_temporary(&store->fd));
	store->has_file = true;
	TRY(file_write(store->fd, "a temporary file", store->latest.bytes, store->latest.size));
	store->in_file += store->latest.size;
	store->latest.size = 0;
	return NULL;
}

struct error *jit_store_add(struct jit_store *store, const void *bytes, size_t size, uint64_t *offset)
{
	if (store->latest.size + size > MAX_IN_MEMORY && !store->stays_in_memory) {
		struct error *error = spill(store);

		store->stays_in_memory = error;
		error_destroy(error);
	}
	*offset = store->in_file + store->latest.size;
	buffer_append(&store->latest, bytes, size);
	TRY_ALLOC(!store->latest.failed);
	return NULL;
}

bool jit_store_read(const struct jit_store *store, uint64_t offset, void *bytes, size_t size)
{
	size_t got = 0;

	if (offset < store->in_file) {
		error_destroy(file_read_at(store->fd, "a temporary file", bytes, size, offset, &got));
		return got == size;
	}
	if (size)
		memcpy(bytes, store->latest.bytes + (offset - store->in_file), size);
	return true;
}

void jit_store_free(struct jit_store *store)
{
	if (store->has_file)
		file_close(&store->fd);
	buffer_free(&store->latest);
	*store = (struct jit_store){ 0 };
}
