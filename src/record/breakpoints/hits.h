/*
 * Tells calls from the other hits of the breakpoints that --function sets, by the roles in format/chunk.h.
 * A goroutine can move to another thread halfway through, so a call is known by its stack pointer.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "format/sample.h"

struct watched_place {
	const char *name; /* that the user asked for; NULL where nothing was watched */
	uint16_t role, condition;
	uint64_t past_entry; /* in bytes, for a stack check */
};

/* Starts zeroed. */
struct hit_sifter {
	MAP(uint64_t) repeats; /* by process and stack pointer: the address whose next hit is no call, or 0 */
	MAP(bool) began_preemption; /* by thread: its last hit was WATCHED_PREEMPTION_FIRST */
};

/* For each hit, in order. Sets `*is_call`. */
MUST_USE struct error *hit_sifter_sift(struct hit_sifter *hits, const struct watched_place *place,
				       const struct sample *sample, bool *is_call);

void hit_sifter_free(struct hit_sifter *hits);
