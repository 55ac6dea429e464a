/*
 * Where the blocks were allocated that accesses touched, in a recording of --heap.
 *
 *	workers: sample of heap-allocated - stack      then: access - block at that time - stack - allocation
 *
 * An access in a tracked block gets an area of its own, which differs from the plain one only in its
 *allocation. So all that tells areas apart tells allocations apart, and an access needs no more room.
 */
#pragma once

#include "engine/visit.h"
#include "profile/allocation.h"

struct accesses;

/* Zeroed, it takes nothing. */
struct origins {
	VECTOR(struct origin_part *) parts; /* by worker */
	struct interner texts; /* of the allocations */
	MAP(const struct allocation *) allocations; /* by their frames */
	struct arena arena;
};

/* Whether the recording has tracked any block. */
bool origins_exist(const struct engine *engine);

MUST_USE struct error *origins_start(struct origins *origins, const struct engine *engine);

/* For a visitor's `heap_sample`. */
MUST_USE struct error *origins_take_sample(struct origins *origins, struct worker *worker, unsigned number,
					   const struct sample *sample);

/* Once the accesses have their areas. It also counts them in the summary. */
MUST_USE struct error *origins_place(struct accesses *accesses);

void origins_free(struct origins *origins);

/* The rest is in origin_names.c. */

struct program_names;

/* `stack` has the engine's ids of frames, which have their lines. */
MUST_USE struct error *origins_name(struct origins *origins, const struct engine *engine,
				    const struct program_names *programs, const u32_vector *stack,
				    const struct allocation **allocation);
