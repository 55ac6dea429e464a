#include "timeline/fork_index.h"

enum {
	/* Side branches that are shorter than this cannot break a line of descent into many indexes. */
	GENERATIONS_TO_JOIN = 8
};

struct fork_index {
	const struct space *founder;
	struct arena *arena;
	struct range_history bequests[LEGACY_COUNT];
};

struct bequest {
	struct range range; /* born in the donor's generation */
	const struct space *donor;
};

struct membership {
	struct fork_index *index;
	const struct space *heir;
	size_t mappings, functions, snapshots; /* how many of each the fork index has seen */
	bool has_jit_names;
};

static const struct range everywhere = { 0, 1 };

static bool is_heir(const struct space *space)
{
	return space->parent && space->parent->membership && space->parent->membership->heir == space;
}

static struct error *bequeath(const struct space *donor, enum legacy legacy, const struct range *range)
{
	struct fork_index *index = donor->membership->index;

	if (range->born > donor->membership->heir->born)
		return NULL;

	struct bequest bequest = { { range->start, range->end, donor->generation }, donor };
	struct bequest *kept = arena_copy(index->arena, &bequest, sizeof(bequest));

	TRY_ALLOC(kept);
	return range_history_add(&index->bequests[legacy], &kept->range);
}

struct error *fork_index_update(struct space *space)
{
	struct membership *seen = space->membership;

	if (!seen)
		return NULL;
	for (; seen->mappings < space->listed.count; seen->mappings++)
		TRY(bequeath(space, LEGACY_MAPPING, &space->listed.items[seen->mappings]->range));
	for (; seen->functions < space->jit.functions.count; seen->functions++) {
		const struct jit_function *function = space->jit.functions.items[seen->functions];

		TRY(bequeath(space, (enum legacy)function->layer, &function->range));
	}
	if (seen->snapshots < space->snapshots.count &&
	    maps_snapshot_at(&space->snapshots, seen->heir->born, &FOREVER))
		TRY(bequeath(space, LEGACY_SNAPSHOT, &everywhere));
	if (space->has_jit_names && !seen->has_jit_names)
		TRY(bequeath(space, LEGACY_JIT_NAMES, &everywhere));
	seen->snapshots = space->snapshots.count;
	seen->has_jit_names = space->has_jit_names;
	return NULL;
}

static struct error *join(struct space *space, const struct space *heir, struct arena *arena)
{
	struct membership membership = { .heir = heir };

	if (is_heir(space))
		membership.index = space->parent->membership->index;
	else
		membership.index =
			arena_copy(arena, &(struct fork_index){ space, arena }, sizeof(struct fork_index));
	TRY_ALLOC(membership.index);
	space->membership = arena_copy(arena, &membership, sizeof(membership));
	TRY_ALLOC(space->membership);
	return fork_index_update(space);
}

struct error *fork_index_add_child(struct space *parent, struct space *child, struct arena *arena)
{
	struct space *heir = child;

	child->parent = parent;
	child->generation = parent->generation + 1;
	child->first_jit_generation =
		parent->has_jit_memory ? parent->first_jit_generation : child->generation;
	child->has_jit_memory = parent->has_jit_memory;
	if (child->generation < GENERATIONS_TO_JOIN)
		return NULL;
	for (int i = 1; i < GENERATIONS_TO_JOIN; i++)
		heir = heir->parent;
	return heir->parent->membership ? NULL : join(heir->parent, heir, arena);
}

const struct space *fork_index_next(const struct space *space, enum legacy legacy, struct runtime_address at,
				    uint64_t *time)
{
	if (is_heir(space)) {
		const struct fork_index *index = space->parent->membership->index;
		const struct bequest *bequest = (const void *)range_history_find(
			&index->bequests[legacy], legacy < LEGACY_SNAPSHOT ? at : RUNTIME_ADDRESS(0),
			space->parent->generation, &FOREVER);

		space = bequest ? bequest->donor->membership->heir : index->founder;
	}
	*time = space->born;
	return space->parent;
}

bool fork_index_descends(const struct space *space, const struct space *ancestor)
{
	while (space && ancestor && space->generation > ancestor->generation) {
		const struct fork_index *index = space->membership ? space->membership->index : NULL;

		if (index && ancestor->membership && ancestor->membership->index == index)
			return true;
		space = (index ? index->founder : space)->parent;
	}
	return space && space == ancestor;
}

void fork_index_free(struct space *space)
{
	if (!space->membership || space->membership->index->founder != space)
		return;
	for (size_t i = 0; i < LEGACY_COUNT; i++)
		range_history_free(&space->membership->index->bequests[i]);
}
