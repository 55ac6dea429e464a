#include "timeline/space.h"

#include "timeline/fork_index.h"

/* Steps to an ancestor as of its fork. Nothing that happens there can change the answer in the child. */
static const struct space *inherit(const struct space *space, enum legacy legacy, struct runtime_address at,
				   uint64_t *time, struct lifetime **valid, struct lifetime *ignored)
{
	*valid = ignored;
	return fork_index_next(space, legacy, at, time);
}

/* For what has no time, and so may have come to an ancestor only after the fork. */
static const struct space *inherit_untimed(const struct space *space, enum legacy legacy,
					   struct runtime_address at)
{
	const struct space *ancestor = fork_index_next(space, legacy, at, &(uint64_t){ 0 });

	return ancestor && ancestor->generation >= space->first_jit_generation ? ancestor : NULL;
}

static const struct mapping *find_mapping(const struct space *space, struct runtime_address at, uint64_t time,
					  struct lifetime *valid)
{
	for (struct lifetime ignored = FOREVER; space;
	     space = inherit(space, LEGACY_MAPPING, at, &time, &valid, &ignored)) {
		const struct mapping *mapping =
			(const void *)range_history_find(&space->mappings, at, time, valid);

		if (mapping)
			return mapping->object ? mapping : NULL;
	}
	return NULL;
}

/* Whether a lost record may have replaced the mapping, in the process or in one that passed it on. */
static bool is_in_doubt(const struct space *space, const struct mapping *mapping, struct runtime_address at,
			uint64_t time, struct lifetime *valid)
{
	if (mapping->may_hold_jit || !mapping->record.executable)
		return false;
	for (struct lifetime ignored = FOREVER; space && time >= mapping->range.born;
	     space = inherit(space, LEGACY_SNAPSHOT, at, &time, &valid, &ignored)) {
		const struct maps_snapshot *snapshot = maps_snapshot_at(&space->snapshots, time, valid);

		if (snapshot && mapping->range.born < snapshot->head.gap_end)
			return !maps_snapshot_confirms(snapshot, &mapping->record, at);
	}
	return false;
}

/* The last that a dump has had there by then, living or not. */
struct dumped {
	const struct jit_function *last, *living; /* each may be NULL */
	uint64_t reach; /* the time of that dump's latest function */
};

static struct dumped find_timed(const struct space *space, struct runtime_address at, uint64_t time,
				struct lifetime *valid)
{
	for (struct lifetime ignored = FOREVER; space;
	     space = inherit(space, LEGACY_TIMED_JIT, at, &time, &valid, &ignored)) {
		const struct jit_function *function = jit_index_find(&space->jit, at, time, valid);

		if (function)
			return (struct dumped){ function,
						function->name && time < function->died ? function : NULL,
						space->jit.last_timed_birth };
	}
	return (struct dumped){ 0 };
}

const struct jit_function *space_find_jit(const struct space *space, struct runtime_address at, uint64_t time,
					  struct lifetime *valid)
{
	return find_timed(space, at, time, valid).living;
}

static const struct jit_function *find_listed(const struct space *space, struct runtime_address at,
					      uint64_t time, struct lifetime *valid)
{
	const struct jit_function *function = NULL;

	for (struct lifetime ignored = FOREVER; space && !function;
	     space = inherit(space, LEGACY_LISTED_JIT, at, &time, &valid, &ignored))
		function = jit_index_find_listed(&space->jit, at, time, valid);
	return function;
}

static const struct jit_function *find_untimed(const struct space *space, struct runtime_address at)
{
	const struct jit_function *function = NULL;

	for (; space && !function; space = inherit_untimed(space, LEGACY_UNTIMED_JIT, at))
		function = jit_index_find_untimed(&space->jit, at);
	return function;
}

/* A dump says more than a map, but it may lag, or have broken off. */
static const struct jit_function *prefer(struct dumped dumped, const struct jit_function *listed)
{
	const struct jit_function *living = dumped.living;

	if (!listed || listed->listed <= dumped.last->range.born)
		return living;
	if (!living)
		return listed->range.born > dumped.last->range.born ? listed : NULL;
	if (listed->listed <= dumped.reach ||
	    (listed->range.start == living->range.start && !strcmp(listed->name, living->name)))
		return living;
	return listed->range.born > living->range.born || listed->contested ? listed : living;
}

static const struct jit_function *find_without_times(const struct space *space, struct runtime_address at,
						     const struct jit_function *listed)
{
	const struct jit_function *untimed = find_untimed(space, at);

	/* From a dump whose clock is unknown. */
	if (listed && untimed && untimed->code.size && !untimed->ambiguous &&
	    untimed->range.start == listed->range.start && !listed->contested)
		return untimed;
	if (listed)
		return listed;
	/* Some runtimes list code only after it has run. */
	listed = space ? jit_index_find_first_listed(&space->jit, at) : NULL;
	return listed ? listed : untimed;
}

struct placement space_place(const struct space *space, struct runtime_address at, uint64_t time)
{
	struct placement placement = { .valid = FOREVER };

	placement.mapping = find_mapping(space, at, time, &placement.valid);
	if (placement.mapping && is_in_doubt(space, placement.mapping, at, time, &placement.valid))
		placement.mapping = NULL;

	struct dumped dumped = find_timed(space, at, time, &placement.valid);

	/*
	 * JIT memory is mapped again at each change of protection, but a binary mapped over it replaces it.
	 */
	if (placement.mapping && !placement.mapping->may_hold_jit) {
		if (dumped.living && dumped.living->range.born >= placement.mapping->range.born)
			placement.jit = dumped.living;
		return placement;
	}

	const struct jit_function *listed = find_listed(space, at, time, &placement.valid);

	placement.jit = dumped.last ? prefer(dumped, listed) : find_without_times(space, at, listed);
	return placement;
}

bool space_has_jit_names(const struct space *space)
{
	while (space && !space->has_jit_names)
		space = inherit_untimed(space, LEGACY_JIT_NAMES, RUNTIME_ADDRESS(0));
	return space;
}
