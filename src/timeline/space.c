#include "timeline/space.h"

/* Steps to the parent as of the fork. Nothing that happened there can change the answer in the child. */
static const struct space *inherit(const struct space *space, uint64_t *time, struct lifetime **valid,
				   struct lifetime *ignored)
{
	*time = space->born;
	*valid = ignored;
	return space->parent;
}

static const struct mapping *find_mapping(const struct space *space, struct runtime_address at, uint64_t time,
					  struct lifetime *valid)
{
	for (struct lifetime ignored = FOREVER; space; space = inherit(space, &time, &valid, &ignored)) {
		const struct mapping *mapping =
			(const void *)range_history_find(&space->mappings, at, time, valid);

		if (mapping)
			return mapping->object ? mapping : NULL;
	}
	return NULL;
}

/* Sets `*known` if a dump has had anything there by then, living or not. */
static const struct jit_function *find_timed(const struct space *space, struct runtime_address at,
					     uint64_t time, struct lifetime *valid, bool *known)
{
	for (struct lifetime ignored = FOREVER; space; space = inherit(space, &time, &valid, &ignored)) {
		const struct jit_function *function = jit_index_find(&space->jit, at, time, valid);

		if (function) {
			*known = true;
			return function->name && time < function->died ? function : NULL;
		}
	}
	return NULL;
}

const struct jit_function *space_find_jit(const struct space *space, struct runtime_address at, uint64_t time,
					  struct lifetime *valid)
{
	bool known = false;

	return find_timed(space, at, time, valid, &known);
}

struct placement space_place(const struct space *space, struct runtime_address at, uint64_t time)
{
	struct placement placement = { .valid = FOREVER };
	bool known = false;

	placement.mapping = find_mapping(space, at, time, &placement.valid);
	placement.jit = find_timed(space, at, time, &placement.valid, &known);

	/* JIT memory is mapped anew at each change of protection, but a binary mapped over it replaces it. */
	if (placement.mapping && !placement.mapping->may_hold_jit) {
		if (placement.jit && placement.jit->range.born < placement.mapping->range.born)
			placement.jit = NULL;
		return placement;
	}
	for (; space && !known && !placement.jit; space = space->parent)
		placement.jit = jit_index_find_untimed(&space->jit, at);
	return placement;
}

bool space_has_jit_names(const struct space *space)
{
	while (space && !space->has_jit_names)
		space = space->parent;
	return space;
}
