/*
 * Puts the records of blocks in order of time. A block is cut into runs of rising time, and the runs are
 * merged through a heap. A block is loaded only when its time has come and dropped once it is used up, so
 * memory follows what overlaps in time.
 */
#pragma once

#include "engine/block.h"

struct merger {
	/* Set by the owner; the rest starts zeroed. */
	const struct metadata *metadata;

	VECTOR(struct block *) waiting; /* the earliest last */
	VECTOR(struct run) heap;
	VECTOR(struct loaded_block *) loaded;
};

/* Takes over the blocks, and empties the list. */
MUST_USE struct error *merger_take_blocks(struct merger *merger, block_list *blocks);

/*
 * Sets `*walk` to stand at the next record, or `walk->block` to NULL if there is none up to `horizon`.
 * The record and its block last until merger_release().
 */
MUST_USE struct error *merger_next(struct merger *merger, uint64_t horizon, struct block_walk *walk);

/* Frees the blocks whose records have all been handed out. */
void merger_release(struct merger *merger);

void merger_free(struct merger *merger);
