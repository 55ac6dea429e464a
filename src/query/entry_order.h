/*
 * An order of entries in which a walk over their stacks has little to do: group by group, and within a group
 * those with the same callers side by side. Otherwise they keep their order, since neighbours in time have
 * much in common too.
 */
#pragma once

#include "query/grouping.h"

/* Fills `order`, which is empty, with the numbers of the entries that have a group. */
MUST_USE struct error *entries_order(const struct grouping *grouping, u32_vector *order);

/* Asks for what the entries soon after `order->items[at]` need. */
static inline void entries_prefetch(const struct grouping *grouping, const u32_vector *order, size_t at)
{
	if (at + 12 >= order->count)
		return;
	prefetch(&grouping->profile->entries.items[order->items[at + 12]]);
	entry_prefetch_stack(&grouping->profile->entries.items[order->items[at + 6]]);

	const struct profile_entry *near = &grouping->profile->entries.items[order->items[at + 2]];

	prefetch(&grouping->first_steps.items[near->frames[0]]);
}
