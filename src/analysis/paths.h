/*
 * A profile's stacks as an analysis sees them: inlined calls spelled out, each frame reduced to the labels
 * that matter, and stacks that are then the same added up. There are far fewer of these than samples.
 */
#pragma once

#include "analysis/labels.h"
#include "engine/profile.h"

struct paths_options {
	struct sort_keys sort;
	bool branches; /* the profile's entries are branches */
	bool by_name; /* see struct labels */
	bool hide_unnamed;
	unsigned graph_aspects; /* what tells the nodes of a call graph apart; 0 if none is wanted */
};

/* The part of a row's key that is not about code. What is not sorted by is 0. Has no padding. */
struct row_context {
	const char *comm;
	uint32_t event;
	int32_t pid, tid, cpu;
	uint32_t branch_cycles, branch_prediction;
	uint32_t branch_source; /* a label */
	uint32_t admitted; /* by the filters */
};

/* One function in a stack. Has no padding. */
struct step {
	uint32_t row_label;
	uint32_t graph_label;
	uint16_t admitted; /* by the filters on objects and symbols */
	uint16_t inlined;
};

struct path {
	uint32_t context;
	uint32_t self; /* the step that is charged with the samples: the ELF symbol, at the innermost line */
	uint32_t steps[]; /* innermost first */
};

struct paths {
	struct labels labels;
	struct interner contexts, steps;
	MAP(struct weight) all; /* by struct path */
};

/* `paths` starts zeroed, and is to be freed also after an error. The engine must outlive it. */
MUST_USE struct error *paths_build(struct paths *paths, const struct engine *engine,
				   const struct profile *profile, const struct paths_options *options);

void paths_free(struct paths *paths);

static inline uint32_t paths_count(const struct paths *paths)
{
	return paths->all.values.count;
}

static inline const struct path *paths_get(const struct paths *paths, uint32_t id, uint32_t *depth)
{
	struct interned key = interner_get(&paths->all.keys, id);

	*depth = (key.size - sizeof(struct path)) / sizeof(uint32_t);
	return key.bytes;
}

static inline const struct step *paths_step(const struct paths *paths, uint32_t id)
{
	return interner_get(&paths->steps, id).bytes;
}

static inline const struct row_context *paths_context(const struct paths *paths, uint32_t id)
{
	return interner_get(&paths->contexts, id).bytes;
}
