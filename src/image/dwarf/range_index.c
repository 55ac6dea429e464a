#include "image/dwarf/range_index.h"

#include "base/sort.h"

bool range_index_add(range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
	return vector_push(index, (struct indexed_range){ start, end, value });
}

bool range_index_finish(range_index *index)
{
	uint64_t reach = 0;

	if (!vector_sort_by_key(index))
		return false;
	vector_for_each(range, index)
		range->reach = reach = max_u64(reach, range->end);
	return true;
}

struct indexed_range *range_index_find(const range_index *index, uint64_t address)
{
	for (size_t i = vector_count_up_to(index, address); i-- && index->items[i].reach > address;)
		if (index->items[i].end > address)
			return &index->items[i];
	return NULL;
}
