/* Address ranges that may nest, each with a number. Zeroed, it is empty; add ranges, finish, then search. */
#pragma once

#include "base/vector.h"

struct indexed_range {
	uint64_t start, end;
	uint64_t value;
	uint64_t reach; /* the highest end up to here, which tells a backward search when to stop */
};

typedef VECTOR(struct indexed_range) range_index;

/* Both return false without memory. More ranges may be added later, if the index is finished again. */
MUST_USE bool range_index_add(range_index *index, uint64_t start, uint64_t end, uint64_t value);
MUST_USE bool range_index_finish(range_index *index);

/* Of the ranges that hold `address`, the last to start; of those, the last added. Or NULL. */
struct indexed_range *range_index_find(const range_index *index, uint64_t address);
