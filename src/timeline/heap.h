/*
 * The blocks that --heap tracked (format/heap.h), looked up by process, time and address.
 *
 * A block is filed under its pivot: the address within it that has the most trailing zeros. Blocks with one
 * pivot overlap, so they follow each other in time. An address can only lie in a block whose pivot is that
 * address rounded down or up to a power of two.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "format/heap.h"

struct heap_index {
	VECTOR(struct heap_block) list; /* by start, after heap_blocks_index() */
	MAP(u32_vector) by_pivot; /* indexes into the list */
	uint64_t largest; /* size */
};

/* The struct starts out zeroed. */
struct heap_blocks {
	struct heap_index own, disowned;
	VECTOR(struct heap_process) processes; /* by time, after heap_blocks_index() */
	MAP(u32_vector) by_pid; /* indexes into those */
};

/* Takes a record of any kind. */
MUST_USE struct error *heap_blocks_take(struct heap_blocks *blocks, const struct record *record);

/* Call it once, after the last record and before the first lookup. Any thread may then look up. */
MUST_USE struct error *heap_blocks_index(struct heap_blocks *blocks);

/*
 * Returns the tracked block that held the address at that time, or NULL. It may be one that the process had
 * from an ancestor. Its stack is that of the sample of HEAP_ALLOCATED_EVENT with its `pid` and `start`.
 */
const struct heap_block *heap_blocks_find(const struct heap_blocks *blocks, int32_t pid, uint64_t time,
					  uint64_t address);

void heap_blocks_free(struct heap_blocks *blocks);
