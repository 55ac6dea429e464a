#include "base/id_table.h"

/* Below this capacity a table grows fourfold, since each growth places all slots again. */
enum {
	MIN_LARGE_CAPACITY = 1 << 16
};

static void place(struct id_slot *slots, uint32_t capacity, struct id_slot slot)
{
	uint32_t at = slot.hash & (capacity - 1);

	while (slots[at].id_plus_one)
		at = (at + 1) & (capacity - 1);
	slots[at] = slot;
}

static bool grow(struct id_table *table)
{
	uint32_t capacity =
		table->capacity ? table->capacity * (table->capacity < MIN_LARGE_CAPACITY ? 4 : 2) : 16;
	struct id_slot *slots = capacity ? calloc(capacity, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	for (uint32_t i = 0; i < table->capacity; i++)
		if (table->slots[i].id_plus_one)
			place(slots, capacity, table->slots[i]);
	free(table->slots);
	table->slots = slots;
	table->capacity = capacity;
	return true;
}

bool id_table_insert(struct id_table *table, uint64_t hash, uint32_t id)
{
	if (table->count >= table->capacity / 2 && !grow(table))
		return false;
	place(table->slots, table->capacity, (struct id_slot){ (uint32_t)hash, id + 1 });
	table->count++;
	return true;
}

void id_table_free(struct id_table *table)
{
	free(table->slots);
	*table = (struct id_table){ 0 };
}
