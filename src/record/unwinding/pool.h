/*
 * Turns the queued records into those of the file, with the timeline, workers and unwinder that read a
 * recording. One thread calls the pool, which starts others while there is enough work to share.
 */
#pragma once

#include "record/unwinding/sample.h"

struct metadata;
struct unwind_pool;

/*
 * `metadata` describes the events as the kernel has them. It learns the binaries' identities here. For a
 * window, the pool writes no temporary file, and reads no dump from its start, which can be days ago.
 */
MUST_USE struct error *unwind_pool_create(struct metadata *metadata, const unwind_plans *plans,
					  bool is_for_window, struct unwind_pool **pool);

/* Accepts NULL. */
void unwind_pool_destroy(struct unwind_pool *pool);

/* Takes note of tasks, mappings and identities. Each queue chunk comes here first, in order. */
MUST_USE struct error *unwind_pool_scan(struct unwind_pool *pool, const struct queue_chunk *first);

/*
 * Fills in `unwound` for `first` and the queue chunks after it, which must be ready. `horizon` is from
 * unwind_pool_latest_time(), as of their scan.
 */
MUST_USE struct error *unwind_pool_run(struct unwind_pool *pool, struct queue_chunk *first, uint64_t horizon);

/* Returns the latest time of the records that were scanned so far. */
uint64_t unwind_pool_latest_time(const struct unwind_pool *pool);
