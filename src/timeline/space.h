/*
 * An address space through time. A forked one holds only what happened after the fork, and asks its parent,
 * as of that instant, about the rest. An exec starts a new one.
 */
#pragma once

#include "timeline/jit/index.h"
#include "timeline/maps_snapshot.h"

struct mapping {
	struct range range;
	const struct object *object; /* NULL marks a range that was given up */
	struct mmap_record record; /* its strings last as long as the mapping */
	bool may_hold_jit; /* not a plain mapping of a binary */
	bool is_deleted; /* its file is */
	enum mapping_kind kind;
};

struct space {
	uint32_t id; /* dense; the kernel's is 0 */
	int32_t pid;
	uint64_t born;
	struct space *parent;
	const char *command_line; /* with spaces between the arguments; or NULL */
	uint32_t generation; /* its number of ancestors */
	uint32_t first_jit_generation; /* ancestors before it had no JIT memory to pass on */
	struct membership *membership; /* or NULL; see fork_index.h */
	struct range_history mappings;
	VECTOR(const struct mapping *) listed; /* the same ones, in the order in which they were added */
	maps_snapshot_list snapshots;
	struct jit_index jit;
	bool has_jit_memory; /* its own or inherited */
	bool has_jit_names; /* a dump or map of its own was found */
};

/* What lay at an address. */
struct placement {
	const struct mapping *mapping; /* or NULL */
	const struct jit_function *jit; /* or NULL */
	struct lifetime valid; /* times around the one asked for that have the same answer */
};

/* Safe from any thread while the timeline is frozen. `space` may be NULL. */
struct placement space_place(const struct space *space, struct runtime_address at, uint64_t time);

/* The living function from a jitdump, or NULL. */
const struct jit_function *space_find_jit(const struct space *space, struct runtime_address at, uint64_t time,
					  struct lifetime *valid);

/* Whether a dump or map was found for it, or for a process that it was forked from. */
bool space_has_jit_names(const struct space *space);

/* Where in its object an address of the mapping is; see `has_file_offsets`. */
static inline uint64_t mapping_offset(const struct mapping *mapping, struct runtime_address at)
{
	if (mapping->object->kind == OBJECT_KERNEL_SYMBOL)
		return at.value - mapping->range.start;
	if (!mapping->object->has_file_offsets)
		return at.value;
	/* Old kernels give the vdso's address as its offset. */
	return at.value - mapping->range.start +
	       (mapping->object->identity.kind == IMAGE_VDSO ? 0 : mapping->record.offset);
}
