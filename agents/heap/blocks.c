/*
 * The tracked blocks of the malloc family. A free looks at the filter alone, and never at the block, so a
 * wild pointer does no harm here. Behind the filter is a table with linear probing. It is hashed by the
 * filter's bit, so that all the blocks which share one are found together.
 */
#include "agent.h"

enum {
	FIRST_CAPACITY = 512
};

uint64_t block_filter[(1 << FILTER_BITS) / 64];

/* The lock guards it. */
static struct {
	struct tracked_block *slots;
	size_t capacity, count;
} table;

static size_t home_of(uintptr_t address)
{
	return (filter_bit(address) * 0x9e3779b97f4a7c15 >> 32) & (table.capacity - 1);
}

static size_t after(size_t slot)
{
	return (slot + 1) & (table.capacity - 1);
}

/* Returns the block's slot, or the empty one where it would be. */
static struct tracked_block *slot_of(uintptr_t address)
{
	size_t slot = home_of(address);

	while (table.slots[slot].address && table.slots[slot].address != address)
		slot = after(slot);
	return &table.slots[slot];
}

static bool make_room(void)
{
	if (table.count < table.capacity / 2)
		return true;

	size_t old_capacity = table.capacity, capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
	struct tracked_block *old = table.slots, *slots = pages_create(capacity * sizeof(*slots));

	if (!slots)
		return false;
	table.slots = slots;
	table.capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].address)
			*slot_of(old[i].address) = old[i];
	pages_destroy(old, old_capacity * sizeof(*old));
	return true;
}

static void set_bit(uintptr_t address, bool value)
{
	size_t bit = filter_bit(address);
	uint64_t mask = UINT64_C(1) << bit % 64, word = block_filter[bit / 64];

	STORE(block_filter[bit / 64], value ? word | mask : word & ~mask);
}

static void close_gap(size_t gap)
{
	for (size_t slot = after(gap); table.slots[slot].address; slot = after(slot)) {
		size_t mask = table.capacity - 1;

		if (((slot - home_of(table.slots[slot].address)) & mask) >= ((slot - gap) & mask)) {
			table.slots[gap] = table.slots[slot];
			gap = slot;
		}
	}
	table.slots[gap].address = 0;
	table.count--;
}

static struct tracked_block take_out(uintptr_t address)
{
	struct tracked_block *slot = table.count ? slot_of(address) : NULL;
	struct tracked_block block = slot ? *slot : (struct tracked_block){ 0 };
	bool is_shared = false;

	if (block.address)
		close_gap(slot - table.slots);
	for (size_t at = home_of(address); table.count && table.slots[at].address; at = after(at))
		is_shared |= filter_bit(table.slots[at].address) == filter_bit(address);
	set_bit(address, is_shared);
	return block;
}

static void report_free(struct tracked_block block, uint64_t time)
{
	if (block.address)
		channel_write_free(
			(struct heap_message){ .time = time,
					       .address = block.address,
					       .size = block.size,
					       .weight = sampler_count_free(block.site) - block.site_bytes,
					       .allocated = block.allocated });
}

/* There must be room. */
static void put_in(struct tracked_block block)
{
	*slot_of(block.address) = block;
	table.count++;
	set_bit(block.address, true);
}

void *block_allocated(void *block, size_t size, const struct heap_caller *caller)
{
	struct pick pick = block && size ? sampler_pick(caller, size) : (struct pick){ 0 };
	uintptr_t address = (uintptr_t)block;

	if (!pick.weight || !channel_ring())
		return block;
	if (!lock_take()) {
		channel_lose_allocation(pick.weight);
		return block;
	}
	/* An allocator may have further ways to free. */
	if (block_may_be_tracked(block))
		report_free(take_out(address), 0);

	uint64_t time = 0;

	if (make_room())
		time = sampler_report(&pick, HEAP_MESSAGE_MALLOC, address, size, caller);
	else
		channel_lose_allocation(pick.weight);
	if (time)
		put_in((struct tracked_block){ address, size, time, pick.site, pick.site_bytes });
	lock_release();
	return block;
}

static bool lock_for_free(void)
{
	if (!channel_ring())
		return false;
	if (lock_take())
		return true;
	channel_lose_free();
	return false;
}

void block_freed(const void *block)
{
	if (!block || !lock_for_free())
		return;
	report_free(take_out((uintptr_t)block), 0);
	lock_release();
}

struct tracked_block block_suspend(const void *block, uint64_t *time)
{
	struct tracked_block tracked = { 0 };

	if (block && lock_for_free()) {
		tracked = take_out((uintptr_t)block);
		*time = channel_now();
		lock_release();
	}
	return tracked;
}

void block_resolve(struct tracked_block block, uint64_t time, bool was_freed)
{
	if (!block.address || !lock_for_free())
		return;
	if (was_freed)
		report_free(block, time);
	else if (make_room())
		put_in(block);
	else
		channel_lose_free();
	lock_release();
}

/* A stale bit of the filter is cleared by the next free that meets it. */
void blocks_forget(void)
{
	memset(&table, 0, sizeof(table));
}
