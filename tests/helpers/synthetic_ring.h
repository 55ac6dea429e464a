/* A ring buffer in ordinary memory, which a thread fills as the kernel would. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "record/counters/counters.h"

/* Nothing can poll it. cpu_rings_close() frees it. */
static inline bool synthetic_rings_add(cpu_rings *rings, uint64_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct cpu_ring ring = { { (struct perf_event_mmap_page *)start, start + page, size },
				 -1,
				 rings->count };

	return start != MAP_FAILED && vector_push(rings, ring);
}

static inline void synthetic_ring_put(const struct ring *ring, uint64_t position, const uint8_t *bytes,
				      size_t size)
{
	size_t offset = position & (ring->size - 1), first = min_u64(size, ring->size - offset);

	memcpy((uint8_t *)ring->data + offset, bytes, first);
	memcpy((uint8_t *)ring->data, bytes + first, size - first);
}

/* Leaves the record's bytes from `gap` to `gap_end` unwritten. Returns false if there is no room. */
static inline bool synthetic_ring_write(const struct ring *ring, const void *record, size_t size, size_t gap,
					size_t gap_end)
{
	uint64_t head = ring_head(ring);

	if (ring_used(ring) + size >= ring->size)
		return false;
	synthetic_ring_put(ring, head, record, gap);
	synthetic_ring_put(ring, head + gap_end, (const uint8_t *)record + gap_end, size - gap_end);
	__atomic_store_n(&ring->control->data_head, head + size, __ATOMIC_RELEASE);
	return true;
}
