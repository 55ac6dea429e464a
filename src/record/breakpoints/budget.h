/*
 * When the breakpoints are on. Credit is time: it grows as time passes, and each hit takes some. Once it is
 * spent the window closes, and the next opens when the debt is repaid and a random amount is saved.
 */
#pragma once

#include "record/breakpoints/breakpoints.h"

struct hit_budget {
	const struct budget_terms *terms;
	bool is_unlimited;
	int64_t credit, spacing; /* the latter is what a hit takes */
	bool is_on;
	bool is_closing; /* no more calls are taken, from then until the next window */
	bool was_limited;
	uint64_t turn; /* counts the windows, and the turns within them */
	uint32_t lead_in; /* so many of this window's first calls are yet to be passed over */

	uint64_t stopped; /* the time of all stops so far */
	uint64_t counted_until, poll_interval, turn_end, reopening;
	uint32_t last_thread, timed_thread; /* that hit a breakpoint */
	uint64_t timed_delay, timed_at;
};

/* `hit_cost` is 0 unless it was measured. */
void hit_budget_start(struct hit_budget *budget, const struct breakpoint_request *request, uint64_t hit_cost,
		      uint64_t now);

void hit_budget_charge(struct hit_budget *budget, uint32_t tid);

/* Adds the cost of stopping a thread at a hit, which has lasted so long by now. */
void hit_budget_charge_stop(struct hit_budget *budget, uint64_t time);

/* Brings the credit up to date, and opens a window that is due. */
void hit_budget_earn(struct hit_budget *budget, uint64_t now);

/* Returns whether the window has cost so much that it may not wait for any call. */
bool hit_budget_is_overdrawn(const struct hit_budget *budget);

void hit_budget_close(struct hit_budget *budget, uint64_t now);
void hit_budget_start_turn(struct hit_budget *budget, uint64_t now);

/* The nanoseconds within which the next pass should come. */
uint64_t hit_budget_timeout(const struct hit_budget *budget);
