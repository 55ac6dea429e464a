/*
 * The stacks of a profile that the filters admit, as exports and comparisons want them: whole. A filter on
 * code admits a stack that has such a function anywhere in it.
 */
#pragma once

#include "query/grouping.h"

/* Stands for the JIT code of any process. */
#define ANY_JIT_NAME "[JIT]"

struct admitted {
	struct grouping grouping; /* by name. An entry that is not admitted has no group */
	VECTOR(bool) has_frame; /* by id, for the frames that the dictionary had then; it may gain more */
	VECTOR(struct weight) totals; /* by event */
	uint32_t sampled_events; /* those whose total is not zero */
};

/*
 * Groups by symbol, dso and `columns`. `admitted` starts zeroed, and is to be freed also after an error. The
 * profile must outlive it.
 */
MUST_USE struct error *admitted_build(struct admitted *admitted, const struct profile *profile,
				      const struct where *where, const struct column_list *columns);

void admitted_free(struct admitted *admitted);

static inline bool admitted_has(const struct admitted *admitted, size_t entry)
{
	return admitted->grouping.entry_groups.items[entry] != NO_ID;
}

static inline const struct cell *admitted_cell(const struct admitted *admitted, const struct step *step,
					       const struct column *column)
{
	return keys_cell(&admitted->grouping.code_keys, step->key, column);
}

/* Code in no known function goes by its object, as "[libc.so.6]", which is written into `scratch`. */
const char *function_name(const char *symbol, const char *object, enum code_kind kind,
			  struct buffer *scratch);

/* function_name() for a step of the grouping. */
const char *admitted_function(const struct admitted *admitted, const struct step *step,
			      struct buffer *scratch);
