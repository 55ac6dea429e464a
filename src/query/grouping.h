/*
 * A profile as a query sees it. Each entry has a group, which stands for its event and the cells of its
 * columns that are not of code. Each frame has steps, which stand for the functions at it and their cells. So
 * a column is extracted once for each frame, however many stacks hold it.
 */
#pragma once

#include "base/prefetch.h"
#include "query/keys.h"
#include "query/where.h"

struct query {
	struct column_list sort; /* what tells rows apart */
	struct column_list graph; /* what tells the nodes of a call graph apart; empty if none is wanted */
	const struct where *where;
	const struct task_names *names; /* NULL to take them from the profile */
	bool by_name; /* see struct cell_source */
	bool hide_unnamed; /* leaves out the samples and callers that have no symbol */
};

/* Has no padding. */
struct entry_group {
	uint32_t event;
	uint32_t key; /* in `entry_keys` */
	uint32_t is_admitted;
};

/* One function in a stack. Has no padding. */
struct step {
	uint32_t key; /* in `code_keys` */
	uint32_t graph_key; /* in `graph_keys` */
	uint8_t match; /* enum function_match */
	uint8_t is_inlined;
	uint16_t kind; /* enum code_kind */
};

/* What the profile and the query point to must outlive it. */
struct grouping {
	const struct profile *profile;
	struct keys entry_keys, code_keys, graph_keys;
	struct interner groups;
	u32_vector entry_groups; /* by entry; NO_ID where `hide_unnamed` leaves it out */
	MAP(struct step) steps; /* from each to itself, since the values lie close together */
	/*
	 * For each frame from `first_steps[id]` to before `first_steps[id + 1]`: the step that a sample there
	 * is charged to, the frame's own function, and then those inlined there, outermost first.
	 */
	u32_vector frame_steps, first_steps;
	struct task_names names;
};

/* `grouping` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *grouping_build(struct grouping *grouping, const struct profile *profile,
				      const struct query *query);

void grouping_free(struct grouping *grouping);

static inline const struct entry_group *grouping_group(const struct grouping *grouping, uint32_t group)
{
	return interner_get(&grouping->groups, group).bytes;
}

static inline const struct step *grouping_step(const struct grouping *grouping, uint32_t step)
{
	return &grouping->steps.values.items[step];
}

/* The functions at a frame, outermost first. */
struct step_range {
	const uint32_t *first, *end;
};

static inline struct step_range grouping_calls(const struct grouping *grouping, uint32_t frame)
{
	const uint32_t *steps = grouping->frame_steps.items, *first = grouping->first_steps.items + frame;

	return (struct step_range){ steps + first[0] + 1, steps + first[1] };
}

/* The frames of an entry that make its stack. A branch is charged to its target, which follows its source. */
struct entry_stack {
	const uint32_t *frames;
	uint32_t depth;
};

static inline struct entry_stack grouping_stack(const struct grouping *grouping,
						const struct profile_entry *entry)
{
	bool skips = grouping->profile->counts_branches;

	return (struct entry_stack){ entry->frames + skips, entry->depth - skips };
}

static inline uint32_t grouping_charged(const struct grouping *grouping, struct entry_stack stack)
{
	return grouping->frame_steps.items[grouping->first_steps.items[stack.frames[0]]];
}

/* Asks for the frames of an entry that comes soon. They are read backward, which a CPU foresees too late. */
static inline void entry_prefetch_stack(const struct profile_entry *entry)
{
	for (uint32_t level = 0; level < min_u64(entry->depth, 256); level += 16)
		prefetch(entry->frames + entry->depth - 1 - level);
}

/* How many of their outermost frames are the same. */
static inline uint32_t stacks_common_depth(struct entry_stack a, struct entry_stack b)
{
	uint32_t common = 0, limit = min_u64(a.depth, b.depth);

	while (common + 4 <= limit && !memcmp(a.frames + a.depth - common - 4,
					      b.frames + b.depth - common - 4, 4 * sizeof(*a.frames)))
		common += 4;
	while (common < limit && a.frames[a.depth - 1 - common] == b.frames[b.depth - 1 - common])
		common++;
	return common;
}
