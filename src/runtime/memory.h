/*
 * A process's memory as one walk sees it. A system call costs as much as copying several blocks, so reads go
 * through a cache of blocks, and a walk starts by fetching in one call those that the thread's last walks
 * used.
 *
 * As with base/cursor.h, a read that fails gives zeros and sets `failed`, so a walker reads freely and checks
 * once. The number of reads and bytes is bounded, and beyond that all reads fail. So any loop that reads
 * memory and stops at `failed` ends.
 */
#pragma once

#include "base/buffer.h"
#include "base/remote_memory.h"

enum {
	MEMORY_BLOCK_SIZE = 1024,
	MEMORY_MAX_BLOCKS = 8192, /* in one walk */
	MEMORY_MAX_READS = 1 << 21,
	MEMORY_MAX_UNCACHED = 64 << 20, /* bytes in one walk */
	MEMORY_MAX_HABIT = 240 /* blocks */
};

/* The blocks that a thread's last walks used. Zeroed, it is empty. */
struct memory_habit {
	uint32_t count;
	uint64_t blocks[MEMORY_MAX_HABIT]; /* the low bit marks one that the very last walk did not use */
};

struct runtime_memory {
	bool failed; /* a walker that can do without a value may clear this again */
	struct remote_memory remote;
	struct block_cache *cache;
	uint64_t reads, uncached;
};

MUST_USE struct error *memory_create(struct runtime_memory *memory);
void memory_free(struct runtime_memory *memory);

/* Forgets all that was read. `habit` may be NULL. */
void memory_begin(struct runtime_memory *memory, struct remote_memory remote,
		  const struct memory_habit *habit);

/* Sets `habit` to the blocks that were read since memory_begin(). */
void memory_note_habit(const struct runtime_memory *memory, struct memory_habit *habit);

/* Returns whether this read succeeded. */
bool memory_read(struct runtime_memory *memory, uint64_t address, void *bytes, size_t size);

/* Reads the process itself and keeps nothing: for what is large or read once, such as code and sources. */
bool memory_read_uncached(struct runtime_memory *memory, uint64_t address, void *bytes, size_t size);

/* Appends what memory_read_uncached() gives, or nothing. */
bool memory_append(struct runtime_memory *memory, uint64_t address, size_t size, struct buffer *out);

/*
 * Appends up to 1024 ranges in one system call, as far as they can be read. It keeps nothing, and a short
 * read is no failure.
 */
void memory_append_ranges(struct runtime_memory *memory, const struct remote_range *ranges, size_t count,
			  struct buffer *out);

/* Appends the text up to its NUL, which must come within `max` bytes. */
bool memory_append_string(struct runtime_memory *memory, uint64_t address, size_t max, struct buffer *out);

/* Whether the process still has the bytes that this walk sees there. `size` is at most a block. */
bool memory_is_unchanged(struct runtime_memory *memory, uint64_t address, size_t size);

#define MEMORY_READER(type, name)                                                         \
	static inline type memory_##name(struct runtime_memory *memory, uint64_t address) \
	{                                                                                 \
		type value;                                                               \
                                                                                          \
		memory_read(memory, address, &value, sizeof(value));                      \
		return value;                                                             \
	}

MEMORY_READER(uint8_t, u8)
MEMORY_READER(uint16_t, u16)
MEMORY_READER(uint32_t, u32)
MEMORY_READER(int32_t, i32)
MEMORY_READER(uint64_t, u64)

/* These read what may well not be there, and leave `failed` as it is. */
static inline bool memory_peek(struct runtime_memory *memory, uint64_t address, void *bytes, size_t size)
{
	bool had_failed = memory->failed, is_read = memory_read(memory, address, bytes, size);

	memory->failed = had_failed;
	return is_read;
}

static inline bool memory_peek_uncached(struct runtime_memory *memory, uint64_t address, void *bytes,
					size_t size)
{
	bool had_failed = memory->failed, is_read = memory_read_uncached(memory, address, bytes, size);

	memory->failed = had_failed;
	return is_read;
}

static inline uint64_t memory_peek_u64(struct runtime_memory *memory, uint64_t address)
{
	uint64_t value;

	memory_peek(memory, address, &value, sizeof(value));
	return value;
}
