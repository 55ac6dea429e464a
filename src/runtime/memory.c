#include "runtime/memory.h"

enum {
	SLOT_BITS = 14, /* twice as many slots as blocks */
	IS_AGED = 1
};

struct block {
	uint64_t address;
	uint32_t slot;
	bool is_readable, is_used, is_aged;
};

/* The system gives pages only for the blocks that are ever filled. */
struct block_cache {
	uint32_t count, last;
	uint16_t slots[1 << SLOT_BITS]; /* block numbers, counted from 1 */
	struct block blocks[MEMORY_MAX_BLOCKS];
	uint8_t bytes[MEMORY_MAX_BLOCKS][MEMORY_BLOCK_SIZE];
};

struct error *memory_create(struct runtime_memory *memory)
{
	*memory = (struct runtime_memory){ .cache = calloc(1, sizeof(*memory->cache)) };
	TRY_ALLOC(memory->cache);
	return NULL;
}

void memory_free(struct runtime_memory *memory)
{
	free(memory->cache);
	memory->cache = NULL;
}

/* Returns the block's slot, or the free one that it would get. */
static uint32_t slot_of(const struct block_cache *cache, uint64_t address)
{
	uint32_t slot = address * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);

	while (cache->slots[slot] && cache->blocks[cache->slots[slot] - 1].address != address)
		slot = (slot + 1) % ARRAY_SIZE(cache->slots);
	return slot;
}

static struct block *add_block(struct block_cache *cache, uint64_t address, bool is_readable)
{
	uint32_t slot = slot_of(cache, address);

	cache->blocks[cache->count] = (struct block){ address, slot, is_readable };
	cache->slots[slot] = ++cache->count;
	return &cache->blocks[cache->count - 1];
}

/* The read ends at the first block that is gone. Those after it are fetched if they are needed. */
static void prefetch(struct runtime_memory *memory, const struct memory_habit *habit)
{
	struct remote_range ranges[MEMORY_MAX_HABIT];
	size_t count = 0;

	for (uint32_t i = 0; i < habit->count; i++) {
		uint64_t address = habit->blocks[i] & ~(uint64_t)IS_AGED;

		if (count && ranges[count - 1].address + ranges[count - 1].size == address)
			ranges[count - 1].size += MEMORY_BLOCK_SIZE;
		else
			ranges[count++] = (struct remote_range){ address, MEMORY_BLOCK_SIZE };
	}

	size_t fetched = remote_memory_gather(memory->remote, ranges, count, memory->cache->bytes);

	for (uint32_t i = 0; i < fetched / MEMORY_BLOCK_SIZE; i++)
		add_block(memory->cache, habit->blocks[i] & ~(uint64_t)IS_AGED, true)->is_aged =
			habit->blocks[i] & IS_AGED;
}

void memory_begin(struct runtime_memory *memory, struct remote_memory remote,
		  const struct memory_habit *habit)
{
	struct block_cache *cache = memory->cache;

	while (cache->count)
		cache->slots[cache->blocks[--cache->count].slot] = 0;
	cache->last = 0;
	*memory = (struct runtime_memory){ .remote = remote, .cache = cache };
	if (habit && habit->count)
		prefetch(memory, habit);
}

/* The blocks are in the order of their addresses, so that neighbours are fetched as one. */
void memory_note_habit(const struct runtime_memory *memory, struct memory_habit *habit)
{
	const struct block_cache *cache = memory->cache;

	habit->count = 0;
	for (uint32_t i = 0; i < cache->count && habit->count < MEMORY_MAX_HABIT; i++) {
		const struct block *block = &cache->blocks[i];
		uint32_t at = habit->count;

		if (!block->is_readable || (!block->is_used && block->is_aged))
			continue;
		for (habit->count++; at && habit->blocks[at - 1] > block->address; at--)
			habit->blocks[at] = habit->blocks[at - 1];
		habit->blocks[at] = block->address | (block->is_used ? 0 : IS_AGED);
	}
}

/* Returns NULL if the block cannot be read. */
static const uint8_t *block_at(struct runtime_memory *memory, uint64_t address)
{
	struct block_cache *cache = memory->cache;

	if (cache->last >= cache->count || cache->blocks[cache->last].address != address) {
		uint32_t number = cache->slots[slot_of(cache, address)];

		if (!number && cache->count == MEMORY_MAX_BLOCKS)
			return NULL;
		if (!number)
			add_block(cache, address,
				  address && remote_memory_read(memory->remote, address,
								cache->bytes[cache->count],
								MEMORY_BLOCK_SIZE) == MEMORY_BLOCK_SIZE);
		cache->last = (number ?: cache->count) - 1;
	}
	cache->blocks[cache->last].is_used = true;
	return cache->blocks[cache->last].is_readable ? cache->bytes[cache->last] : NULL;
}

static bool fail(struct runtime_memory *memory, void *bytes, size_t size)
{
	memset(bytes, 0, size);
	memory->failed = true;
	return false;
}

bool memory_read(struct runtime_memory *memory, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		size_t offset = (address + done) % MEMORY_BLOCK_SIZE;
		const uint8_t *block =
			++memory->reads > MEMORY_MAX_READS ? NULL : block_at(memory, address + done - offset);

		if (!block)
			return fail(memory, bytes, size);
		piece = min_u64(size - done, MEMORY_BLOCK_SIZE - offset);
		memcpy((uint8_t *)bytes + done, block + offset, piece);
	}
	return true;
}

/* A small read counts as a block, which bounds the system calls too. */
static bool may_read_uncached(const struct runtime_memory *memory, size_t size)
{
	return max_u64(size, MEMORY_BLOCK_SIZE) <= MEMORY_MAX_UNCACHED - memory->uncached;
}

bool memory_read_uncached(struct runtime_memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (!may_read_uncached(memory, size))
		return fail(memory, bytes, size);
	memory->uncached += max_u64(size, MEMORY_BLOCK_SIZE);
	return remote_memory_read(memory->remote, address, bytes, size) == size || fail(memory, bytes, size);
}

bool memory_append(struct runtime_memory *memory, uint64_t address, size_t size, struct buffer *out)
{
	char *room = may_read_uncached(memory, size) ? buffer_reserve(out, size) : NULL;

	memory->failed |= !room;
	if (!room || !memory_read_uncached(memory, address, room, size))
		return false;
	out->size += size;
	return true;
}

void memory_append_ranges(struct runtime_memory *memory, const struct remote_range *ranges, size_t count,
			  struct buffer *out)
{
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++)
		size = saturating_add(size, ranges[i].size);

	char *room = may_read_uncached(memory, size) ? buffer_reserve(out, size) : NULL;

	memory->failed |= !room;
	if (!room)
		return;
	memory->uncached += max_u64(size, MEMORY_BLOCK_SIZE);
	out->size += remote_memory_gather(memory->remote, ranges, count, room);
}

bool memory_append_string(struct runtime_memory *memory, uint64_t address, size_t max, struct buffer *out)
{
	char piece[MEMORY_BLOCK_SIZE];

	for (size_t done = 0, size; done < max; done += size) {
		size = min_u64(max - done, MEMORY_BLOCK_SIZE - (address + done) % MEMORY_BLOCK_SIZE);
		if (!memory_read(memory, address + done, piece, size))
			return false;
		buffer_append(out, piece, strnlen(piece, size));
		if (strnlen(piece, size) < size)
			return true;
	}
	memory->failed = true;
	return false;
}

bool memory_is_unchanged(struct runtime_memory *memory, uint64_t address, size_t size)
{
	uint8_t seen[MEMORY_BLOCK_SIZE], now[MEMORY_BLOCK_SIZE];

	return size <= sizeof(seen) && memory_read(memory, address, seen, size) &&
	       memory_read_uncached(memory, address, now, size) && !memcmp(seen, now, size);
}
