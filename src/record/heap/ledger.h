/*
 * The sampled blocks that are live, and those that were at the highest sum so far.
 *
 * A sample stands for many blocks, but those need not have been live together. If its site allocated fewer
 * bytes during its life than it stands for, then only so many were. Counting it in full would make the peak
 * that of the noise, in a program that churns through a small heap. So it counts as no more than that, unless
 * it is too light to matter, where the unbiased weight is better. For this the ledger sees each mark a round
 * before it applies it.
 */
#pragma once

#include "record/heap/events.h"
#include "record/heap/marks.h"

/* The owner sets the first two members, and the rest starts zeroed. */
struct heap_ledger {
	struct buffer *out;
	uint64_t ids[HEAP_EVENT_COUNT];
	uint64_t sample_count; /* that it has written */

	VECTOR(struct ledger_process *) processes;
	size_t recent; /* the index of the last one that was looked up */
	uint64_t live, peak; /* in bytes */
	uint64_t applied, applied_at_peak; /* counts of allocations */
	VECTOR(struct ledger_share) ended_since_peak;
	VECTOR(struct heap_block) ended; /* that are yet to be written */
};

/* Each mark comes here first, in the order of its process. */
MUST_USE struct error *heap_ledger_preview(struct heap_ledger *ledger, const struct heap_mark *mark);

/* Takes the unwound sample of an allocation whose mark has come. */
MUST_USE struct error *heap_ledger_take_sample(struct heap_ledger *ledger, const struct record *record);

/* Each mark comes here later, in the order of time. */
MUST_USE struct error *heap_ledger_apply(struct heap_ledger *ledger, const struct heap_mark *mark);

void heap_ledger_write_blocks(struct heap_ledger *ledger);

/* Ends all processes at that time, writes the peak, and starts afresh. */
MUST_USE struct error *heap_ledger_close(struct heap_ledger *ledger, uint64_t time);

void heap_ledger_free(struct heap_ledger *ledger);
