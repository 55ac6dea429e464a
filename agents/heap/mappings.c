/*
 * Anonymous memory that the program maps itself. A range counts as allocated while it is accessible: a
 * reservation does from the mprotect() or the fixed mmap() that commits it. An mremap() is like a realloc.
 */
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent.h"
#include "base/search.h"

enum {
	/* A range may have these in place of its allocation's time. Like neighbours are merged. */
	RANGE_RESERVED,
	RANGE_UNSAMPLED,
	FIRST_CAPACITY = 128
};

struct range {
	uintptr_t start, end;
	uint64_t allocated;
};

/* The highest comes first, since the kernel maps downwards. The lock guards it. */
static struct {
	struct range *items;
	size_t count, capacity;
} ranges;

void mappings_forget(void)
{
	memset(&ranges, 0, sizeof(ranges));
}

/* Returns the index of the first range that starts below the address. */
static size_t first_below(uintptr_t address)
{
	return search_boundary(i, 0, ranges.count, ranges.items[i].start >= address);
}

/* Any change of one range needs at most two more. */
static bool make_room(void)
{
	if (ranges.count + 2 <= ranges.capacity)
		return true;

	size_t capacity = ranges.capacity ? 2 * ranges.capacity : FIRST_CAPACITY;
	struct range *items = pages_create(capacity * sizeof(*items));

	if (!items)
		return false;
	if (ranges.count)
		memcpy(items, ranges.items, ranges.count * sizeof(*items));
	pages_destroy(ranges.items, ranges.capacity * sizeof(*items));
	ranges.items = items;
	ranges.capacity = capacity;
	return true;
}

static void replace(size_t first, size_t end, const struct range *with, size_t count)
{
	memmove(ranges.items + first + count, ranges.items + end, (ranges.count - end) * sizeof(*with));
	memcpy(ranges.items + first, with, count * sizeof(*with));
	ranges.count += count - (end - first);
}

/* Returns whether any of it was anonymous. */
static bool clear(uintptr_t start, uintptr_t end)
{
	size_t first = first_below(end), last = first, count = 0;
	struct range rest[2];

	for (; start < end && last < ranges.count && ranges.items[last].end > start; last++) {
		struct range range = ranges.items[last];
		uintptr_t from = max_u64(range.start, start), to = min_u64(range.end, end);

		if (range.allocated > RANGE_UNSAMPLED)
			channel_write_free((struct heap_message){
				.address = from, .size = to - from, .allocated = range.allocated });
		if (range.end > end)
			rest[count++] = (struct range){ end, range.end, range.allocated };
		if (range.start < start)
			rest[count++] = (struct range){ range.start, start, range.allocated };
	}
	replace(first, last, rest, count);
	return last > first;
}

/* Its place must be clear. */
static void insert(struct range range)
{
	size_t first = first_below(range.end), end = first;
	const struct range *items = ranges.items;

	if (first && items[first - 1].start == range.end && items[first - 1].allocated == range.allocated)
		range.end = items[--first].end;
	if (end < ranges.count && items[end].end == range.start && items[end].allocated == range.allocated)
		range.start = items[end++].start;
	replace(first, end, &range, 1);
}

static void commit(uintptr_t start, uintptr_t end, const struct heap_caller *caller)
{
	struct pick pick = sampler_pick(caller, end - start);
	uint64_t time =
		pick.weight ? sampler_report(&pick, HEAP_MESSAGE_MMAP, start, end - start, caller) : 0;

	insert((struct range){ start, end, time ?: RANGE_UNSAMPLED });
}

static uintptr_t end_of(const void *start, size_t size)
{
	return align_up((uintptr_t)start + size, getauxval(AT_PAGESZ));
}

/* Returns true with the lock. `may_free` says that a failure loses a free. */
static bool begin_change(uintptr_t return_address, bool may_free)
{
	if (!channel_ring() || is_in_allocator(return_address))
		return false;

	bool is_locked = lock_take();

	if (is_locked && make_room())
		return true;
	if (is_locked)
		lock_release();
	if (may_free)
		channel_lose_free();
	return false;
}

EXPORTED void *mmap(void *wish, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = agent_start() ? next.mmap(wish, size, protection, flags, fd, offset) : MAP_FAILED;

	if (flags & MAP_FIXED && !(protection & PROT_READ))
		stack_exclude((uintptr_t)wish, end_of(wish, size));
	if (start == MAP_FAILED || !begin_change(RETURN_ADDRESS(), flags & MAP_FIXED))
		return start;

	struct range range = { (uintptr_t)start, end_of(start, size), RANGE_RESERVED };

	clear(range.start, range.end);
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		commit(range.start, range.end, CALLER());
	else if (flags & MAP_ANONYMOUS)
		insert(range);
	lock_release();
	return start;
}

EXPORTED void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap"), nothrow, leaf));

/* Afterwards another thread may have the range. The kernel refuses a start within a page. */
EXPORTED int munmap(void *start, size_t size)
{
	if (!agent_start())
		return -1;
	if (end_of(start, 0) == (uintptr_t)start && begin_change(RETURN_ADDRESS(), true)) {
		clear((uintptr_t)start, end_of(start, size));
		lock_release();
	}
	return next.munmap(start, size);
}

static bool is_reserved(uintptr_t address)
{
	size_t index = first_below(address + 1);

	return index < ranges.count && ranges.items[index].end > address &&
	       ranges.items[index].allocated == RANGE_RESERVED;
}

static void move(struct range old, struct range moved, bool keeps_old, const struct heap_caller *caller)
{
	bool was_reserved = is_reserved(old.start), was_anonymous = !keeps_old && clear(old.start, old.end);

	if (!make_room()) {
		channel_lose_free();
		return;
	}
	clear(moved.start, moved.end);
	if (was_reserved)
		insert(moved);
	else if (was_anonymous)
		commit(moved.start, moved.end, caller);
}

/* This keeps the lock meanwhile, since it may fail, or else give up the old range. */
EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);

	void *wish = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;

	va_end(arguments);
	if (!agent_start())
		return MAP_FAILED;

	bool is_locked = begin_change(RETURN_ADDRESS(), true);
	void *start = next.mremap(old, old_size, size, flags, wish);

	if (is_locked && start != MAP_FAILED)
		move((struct range){ (uintptr_t)old, end_of(old, old_size) },
		     (struct range){ (uintptr_t)start, end_of(start, size), RANGE_RESERVED },
		     flags & MREMAP_DONTUNMAP, CALLER());
	if (is_locked)
		lock_release();
	return start;
}

/* Goes downwards through the anonymous ranges that the call has opened or closed. */
static void protect(uintptr_t start, uintptr_t end, bool is_accessible, const struct heap_caller *caller)
{
	for (size_t index; start < end && (index = first_below(end)) < ranges.count && make_room();) {
		struct range range = ranges.items[index];
		struct range part = { max_u64(range.start, start), min_u64(range.end, end), RANGE_RESERVED };

		end = part.start;
		if (part.start >= part.end || (range.allocated == RANGE_RESERVED) != is_accessible)
			continue;
		clear(part.start, part.end);
		if (is_accessible)
			commit(part.start, part.end, caller);
		else
			insert(part);
	}
}

EXPORTED int mprotect(void *start, size_t size, int protection)
{
	int result = agent_start() ? next.mprotect(start, size, protection) : -1;

	if (!(protection & PROT_READ))
		stack_exclude((uintptr_t)start, end_of(start, size));
	if (!result && begin_change(RETURN_ADDRESS(), false)) {
		protect((uintptr_t)start, end_of(start, size), protection != PROT_NONE, CALLER());
		lock_release();
	}
	return result;
}
