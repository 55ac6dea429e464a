#include "query/entry_order.h"

enum {
	FETCH_AHEAD = 8
};

/* The entries of one group whose callers have one hash. */
struct siblings {
	uint32_t group;
	uint32_t next; /* first their count, and then the place of the next one */
};

struct sorter {
	VECTOR(struct siblings) sets;
	struct id_table index; /* of the sets */
	u32_vector entry_sets; /* by entry */
	u32_vector starts; /* by group */
};

static void sorter_free(struct sorter *sorter)
{
	vector_free(&sorter->sets);
	id_table_free(&sorter->index);
	vector_free(&sorter->entry_sets);
	vector_free(&sorter->starts);
}

/* Returns NO_ID without memory. */
static uint32_t find_set(struct sorter *sorter, uint32_t group, struct entry_stack stack)
{
	uint64_t hash =
		hash_pair(group, hash_bytes(stack.frames + 1, (stack.depth - 1) * sizeof(*stack.frames)));
	uint32_t id = sorter->sets.count;

	id_table_for_each_match(probe, &sorter->index, hash)
		if (sorter->sets.items[probe.id].group == group)
			return probe.id;
	return vector_push(&sorter->sets, (struct siblings){ group }) &&
			       id_table_insert(&sorter->index, hash, id)
		       ? id
		       : NO_ID;
}

/* A counting sort. */
struct error *entries_order(const struct grouping *grouping, u32_vector *order)
{
	const struct profile_entry *entries = grouping->profile->entries.items;
	const uint32_t *groups = grouping->entry_groups.items;
	size_t count = grouping->entry_groups.count;
	CLEANUP(sorter_free) struct sorter sorter = { 0 };

	TRY_ALLOC(vector_resize(&sorter.entry_sets, count) &&
		  vector_resize(&sorter.starts, interner_count(&grouping->groups) + 1));
	for (size_t i = 0; i < count; i++) {
		if (i + FETCH_AHEAD < count)
			prefetch(entries[i + FETCH_AHEAD].frames);
		if (groups[i] == NO_ID)
			continue;

		uint32_t set = find_set(&sorter, groups[i], grouping_stack(grouping, &entries[i]));

		TRY_ALLOC(set != NO_ID);
		sorter.entry_sets.items[i] = set;
		sorter.sets.items[set].next++;
		sorter.starts.items[groups[i] + 1]++;
	}
	for (size_t i = 1; i < sorter.starts.count; i++)
		sorter.starts.items[i] += sorter.starts.items[i - 1];
	TRY_ALLOC(vector_resize(order, *vector_last(&sorter.starts)));
	vector_for_each(set, &sorter.sets) {
		uint32_t size = set->next;

		set->next = sorter.starts.items[set->group];
		sorter.starts.items[set->group] += size;
	}
	for (uint32_t i = 0; i < count; i++)
		if (groups[i] != NO_ID)
			order->items[sorter.sets.items[sorter.entry_sets.items[i]].next++] = i;
	return NULL;
}
