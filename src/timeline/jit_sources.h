/*
 * Finds the jitdumps and perf maps of recorded processes and enters their functions into the address spaces.
 * A dump is announced by a mapping of it. A map is looked for once a process has memory that JIT code can
 * be in. A source that is missing or damaged is a note, never an error.
 */
#pragma once

#include "timeline/tasks.h"

struct jit_sources {
	/* Set by the owner; the rest starts zeroed. */
	const struct metadata *metadata;
	struct tasks *tasks;
	struct objects *objects;
	struct notes *notes;
	const char *symfs; /* or NULL */

	VECTOR(struct jit_source *) sources;
	struct interner known; /* so that no space reads a file twice */
	VECTOR(struct jit_change) changes; /* read from dumps, and not yet due */
	MAP(struct jit_function *) by_code_index;
	struct arena arena;
};

/* Takes note of the mapping if it is a dump's marker. Sets `*is_marker` accordingly. */
MUST_USE struct error *jit_sources_add_marker(struct jit_sources *sources, struct space *space,
					      const char *path, bool *is_marker);

MUST_USE struct error *jit_sources_add_map(struct jit_sources *sources, struct space *space);

/*
 * Reads what is new in the sources, and enters what happened by `horizon`. While they are `growing`, the
 * next call looks at them again. Sets `*changed` if any function was entered.
 */
MUST_USE struct error *jit_sources_advance(struct jit_sources *sources, uint64_t horizon, bool growing,
					   bool *changed);

void jit_sources_free(struct jit_sources *sources);
