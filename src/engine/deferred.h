/*
 * Deferred callchains. The kernel may leave a cookie in place of a sample's user stack, and send the stack
 * in a record of its own when the task returns to user space.
 *
 * Zeroed, it is empty and ready. Any number of threads may search while none adds.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "format/sample.h"

struct deferred_key {
	uint64_t cookie;
	int64_t tid;
};

struct deferred_chain {
	uint64_t time; /* of the first sample while it waits, then of the record with the stack */
	uint32_t chain; /* NO_ID while it waits */
};

struct deferred {
	MAP(struct deferred_chain) by_cookie;
	struct interner chains;
	VECTOR(struct deferred_key) waiting;
	size_t count_after_pruning;
};

MUST_USE struct error *deferred_add_sample(struct deferred *deferred, const struct sample *sample);
MUST_USE struct error *deferred_add_chain(struct deferred *deferred, const struct record *record,
					  const struct event *event);

/* Empty if the stack never came. */
struct words deferred_find(const struct deferred *deferred, const struct sample *sample, uint64_t cookie);

/* The time of the earliest sample from `since` on that still waits, or UINT64_MAX. Gives up on older ones. */
uint64_t deferred_first_waiting(struct deferred *deferred, uint64_t since);

/* May forget the stacks that came before `time`, so that a long stream needs bounded memory. */
MUST_USE struct error *deferred_prune(struct deferred *deferred, uint64_t time);

void deferred_free(struct deferred *deferred);
