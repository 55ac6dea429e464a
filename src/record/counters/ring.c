#include "record/counters/ring.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"

enum {
	/* Room is given back at least this often, so that the kernel need not wait for one long write. */
	MAX_RUN_SIZE = 1 << 20,
	MAX_MAPPING_RECORD = PATH_MAX + 256 /* with a LOST record ahead of it */
};

int ring_map(struct ring *ring, int fd, uint64_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return errno;
	*ring = (struct ring){ (struct perf_event_mmap_page *)start, start + page, size };
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, sysconf(_SC_PAGESIZE) + ring->size);
	*ring = (struct ring){ 0 };
}

uint64_t ring_used(const struct ring *ring)
{
	uint64_t tail = ring_tail(ring);

	return ring_head(ring) - tail;
}

bool ring_still_holds(const struct ring *ring, uint64_t position)
{
	/* The kernel may be writing one more record beyond the head. */
	return position >= ring_tail(ring) || ring_head(ring) - position + PERF_MAX_RECORD_SIZE <= ring->size;
}

void ring_peek(const struct ring *ring, uint64_t position, void *bytes, size_t size)
{
	size_t offset = position & (ring->size - 1), first = min_u64(size, ring->size - offset);

	memcpy(mempcpy(bytes, ring->data + offset, first), ring->data, min_u64(size - first, ring->size));
}

const uint8_t *ring_view(const struct ring *ring, uint64_t position, size_t size,
			 struct ring_scratch *scratch)
{
	size_t offset = position & (ring->size - 1);

	if (size <= ring->size - offset)
		return ring->data + offset;
	ring_peek(ring, position, scratch->words, size);
	return (const uint8_t *)scratch->words;
}

uint64_t ring_safe_fill(const struct ring *ring)
{
	/* The smallest ring buffers would otherwise always count as full. */
	return ring->size - max_u64(min_u64(MAX_MAPPING_RECORD, ring->size / 4),
				    min_u64(ring->largest_record, ring->size / 2));
}

struct error *ring_drain(struct ring *ring, struct ring_scratch *scratch, ring_visitor *visit, void *context)
{
	uint64_t head = ring_head(ring);

	ring->was_full = false;
	for (uint64_t tail = ring->control->data_tail; tail != head;) {
		size_t offset = tail & (ring->size - 1), to_end = ring->size - offset, used = 0;
		size_t size = min_u64(min_u64(head - tail, to_end), MAX_RUN_SIZE);
		const uint8_t *run = ring->data + offset;
		/* Records are aligned to 8, so a header is never split. */
		size_t first = load_u16(run + offsetof(struct perf_event_header, size), false);

		if (first > to_end && first <= head - tail) {
			run = ring_view(ring, tail, first, scratch);
			size = first;
		}
		TRY(visit(context, run, size, &used));
		if (!used)
			return error_new(ERROR_FORMAT, "the kernel's ring buffer holds a damaged record");
		tail += used;
		ring_set_tail(ring, tail);
		/* A ring buffer is at its fullest just before it is given room. */
		ring->was_full |= used + ring_used(ring) > ring_safe_fill(ring);
	}
	return NULL;
}
