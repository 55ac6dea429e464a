/*
 * A stage's data for each thread, where the process model cannot be used, as behind the unwinder. Its memory
 * follows the entries that are kept, and not the ids that were ever seen. Zeroed, it is empty and ready.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

struct thread_table {
	MAP(void *) entries; /* by id; NULL where one was removed */
	size_t count; /* of the others */
};

/* Returns NULL if there is none. */
static inline void *thread_table_find(const struct thread_table *table, int32_t tid)
{
	void *const *entry = map_get(&table->entries, &tid);

	return entry ? *entry : NULL;
}

/* Sets or replaces an entry, which stays the caller's. */
MUST_USE struct error *thread_table_set(struct thread_table *table, int32_t tid, void *entry);

/* Removes the id's entry if it is `entry`. This keeps the places of the others. */
void thread_table_remove(struct thread_table *table, int32_t tid, const void *entry);

/* Gives back the room of removed entries, once they are the majority. */
MUST_USE struct error *thread_table_shrink(struct thread_table *table);

void thread_table_free(struct thread_table *table);
