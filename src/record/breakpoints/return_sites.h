/*
 * Sees the return of calls whose exits have no breakpoints, by the slots that the entries leave free.
 *
 * A breakpoint on the return address serves every thread and depth. But after an exception or longjmp the
 * caller may get there in another way, and only its changed registers would tell. A watchpoint on the return
 * address's place on the stack is exact, but serves one frame, and can cost more. So it is for callers that
 * can catch, while there are enough slots.
 *
 * Both are learnt from the entries, and stay for later calls until the slot is needed for a newer one.
 */
#pragma once

#include "record/breakpoints/pairing.h"
#include "record/breakpoints/tree.h"

/* How far the stack pointer rises from a function's entry to its return site. */
uint64_t return_address_size(void);

/* Brings the tree's `return_places` up to date. */
MUST_USE struct error *return_sites_choose(struct breakpoint_tree *tree, const struct pairing *pairing);

/* Sets `*is_sure` if the hit of the slot at `address` can be no other call's return than this one's. */
MUST_USE struct error *return_sites_vouch(struct breakpoint_tree *tree, const struct open_call *call,
					  const struct hit *hit, uint64_t address, bool *is_sure);

/*
 * Readies a window's end: marks the calls that still run as lingering, so that watchpoints wait for them.
 * Sets `*is_ready` unless they are too many. With `is_forced` the oldest are taken, as far as there is room.
 */
MUST_USE struct error *return_sites_linger(struct breakpoint_tree *tree, struct pairing *pairing,
					   bool is_forced, bool *is_ready);
