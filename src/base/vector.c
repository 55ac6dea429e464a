#include "base/vector.h"

bool vector_grow_(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = max_u64(wanted, max_u64(*capacity * 2, 4));
	void *items;

	memcpy(&items, items_address, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return true;
}

bool vector_resize_(void *items_address, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
	char *items;

	if (wanted > *capacity && !vector_grow_(items_address, capacity, wanted, item_size))
		return false;
	memcpy(&items, items_address, sizeof(items));
	if (wanted > *count)
		memset(items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}
