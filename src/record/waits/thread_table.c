#include "record/waits/thread_table.h"

#include "base/cursor.h"

enum {
	MIN_SHRUNK_SIZE = 256
};

struct error *thread_table_set(struct thread_table *table, int32_t tid, void *entry)
{
	void **slot = map_put(&table->entries, &tid);

	TRY_ALLOC(slot);
	table->count += !*slot;
	*slot = entry;
	return NULL;
}

void thread_table_remove(struct thread_table *table, int32_t tid, const void *entry)
{
	void **slot = map_get(&table->entries, &tid);

	if (slot && *slot == entry) {
		*slot = NULL;
		table->count--;
	}
}

struct error *thread_table_shrink(struct thread_table *table)
{
	if (table->entries.values.count < 2 * table->count + MIN_SHRUNK_SIZE)
		return NULL;

	CLEANUP(thread_table_free) struct thread_table other = { 0 };

	for (uint32_t i = 0; i < table->entries.values.count; i++)
		if (table->entries.values.items[i])
			TRY(thread_table_set(
				&other, (int32_t)load_u32(interner_get(&table->entries.keys, i).bytes, false),
				table->entries.values.items[i]));

	struct thread_table kept = other;

	other = *table;
	*table = kept;
	return NULL;
}

void thread_table_free(struct thread_table *table)
{
	map_free(&table->entries);
	table->count = 0;
}
