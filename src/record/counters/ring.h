/*
 * One of the kernel's ring buffers. The kernel writes at the head and never passes the tail, which the
 * reader moves on once it is done with the bytes:
 *
 *	| ...end of a record | free | tail: whole records... | start of a record... |
 */
#pragma once

#include "base/error.h"
#include "format/perf_abi.h"

struct ring {
	struct perf_event_mmap_page *control; /* NULL if not mapped */
	const uint8_t *data;
	uint64_t size; /* a power of two */
	uint64_t largest_record; /* if records larger than a mapping's must not be lost unnoticed; or 0 */
	bool was_full; /* during the last ring_drain(), it held more than ring_safe_fill() */
};

/* Room for the one record that can lie across the ring buffer's end. */
struct ring_scratch {
	uint64_t words[(PERF_MAX_RECORD_SIZE + 1) / sizeof(uint64_t)];
};

/* Returns 0 or an errno. */
int ring_map(struct ring *ring, int fd, uint64_t size);
void ring_unmap(struct ring *ring);

uint64_t ring_used(const struct ring *ring);

/* Positions never wrap. With the next functions one thread can look, while another drains. */
static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_tail(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

static inline void ring_set_tail(const struct ring *ring, uint64_t position)
{
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

/* Whether the kernel cannot have written over that position, which the tail may have passed. */
bool ring_still_holds(const struct ring *ring, uint64_t position);

void ring_peek(const struct ring *ring, uint64_t position, void *bytes, size_t size);

/* Returns the bytes in one piece, which is in `scratch` only if they lie across the ring buffer's end. */
const uint8_t *ring_view(const struct ring *ring, uint64_t position, size_t size,
			 struct ring_scratch *scratch);

/* A ring buffer that holds no more than this has room for any mapping's record, and the largest. */
uint64_t ring_safe_fill(const struct ring *ring);

/*
 * Hands what the ring buffer holds now to `visit`, in runs of contiguous bytes that start with a record.
 * `visit` says in `*used` how many bytes the whole records of the run take.
 */
typedef struct error *ring_visitor(void *context, const uint8_t *bytes, size_t size, size_t *used);
MUST_USE struct error *ring_drain(struct ring *ring, struct ring_scratch *scratch, ring_visitor *visit,
				  void *context);
