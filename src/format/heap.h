/*
 * What --heap stores. Three events have a sample for each tracked block that they count, with the stack, the
 * thread and the time of its allocation, and as its period the bytes that it stands for:
 *
 *	HEAP_ALLOCATED_EVENT   all blocks; the sample is written at once
 *	HEAP_LIVE_EVENT        those that were live as their process or the recording ended; written then
 *	HEAP_PEAK_EVENT        those that were live when all processes together had the most; written last
 *
 * So the samples of the last two are not in the order of rounds. The stacks lack the allocator's own
 * frames. The innermost address lies within the call instruction.
 *
 * Beside the samples, a CHUNK_HEAP_BLOCKS has the blocks that have ended. A recorder that was killed has
 * therefore written no block that was live, and nothing looks like a leak.
 */
#pragma once

#include "base/buffer.h"
#include "format/record.h"

enum {
	HEAP_VERSION = 1,
	HEAP_COPY_SIZE = 60 << 10 /* the most of an allocation's stack that the recorder sees */
};

enum heap_fate {
	HEAP_FREED, /* or unmapped, or replaced by an exec */
	HEAP_LEFT, /* it was live as its process or the recording ended */
	HEAP_UNKNOWN, /* from `end` on, frees were lost */
	/* At `start` the process has freed a range of what it had from its parent. Only that and the ids
	 * count. */
	HEAP_DISOWNED
};

/* A mapping that is unmapped in parts gives one of these for each part, all with the same `start`. */
struct heap_block {
	/* After the allocator has returned, and the time of the block's samples. No other block of the
	 * process has it. */
	uint64_t start;
	uint64_t end; /* before the allocator was asked to free it */
	uint64_t address, size;
	uint64_t weight; /* the live bytes that it stands for */
	int32_t pid, tid; /* that allocated it */
	uint32_t fate; /* an enum heap_fate */
	uint32_t is_mapping; /* it is from mmap, and not from the malloc family */
};

enum {
	HEAP_OWN_MALLOC = 1 /* the program has a malloc of its own, so only its mappings are seen */
};

/* A CHUNK_HEAP_PROCESS: the process has the library from `since` until its next exec. */
struct heap_process {
	uint64_t since;
	int32_t pid;
	int32_t parent_pid; /* of a fork that has the blocks which this parent had at `since`; else 0 */
	uint32_t flags;
	uint32_t reserved;
};

/* These return whether the record is such a chunk. */
bool heap_process_chunk_read(const struct record *record, struct heap_process *process);
bool heap_blocks_chunk_read(const struct record *record, struct cursor *blocks);

/* Returns false after the last. */
bool heap_blocks_chunk_next(struct cursor *blocks, struct heap_block *block);

void heap_blocks_chunk_encode(struct buffer *out, const struct heap_block *blocks, size_t count);
