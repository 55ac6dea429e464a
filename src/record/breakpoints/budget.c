/*
 * The rate of cheap calls cannot be estimated from inside a window, where a hit costs a thousand times as
 * much as the call. So each stretch of the run counts by its length, and the shares are of time. On an
 * overloaded machine windows are fewer and longer. Whether a timed call counts is decided at its entry, and
 * it is then followed to its return, so long calls get their share.
 */
#include "record/breakpoints/budget.h"

#include "base/hash.h"
#include "record/system/proc.h"

enum {
	/* The interval starts here when the breakpoints are switched on, and doubles while credit is left. */
	MIN_POLL_INTERVAL = 150000,
	MAX_POLL_INTERVAL = 2000000,
	TURN = 5000000,
	STALE_DELAY = 1000000000,
	STOP_TIME_PER_HIT = 2500, /* a stop is charged as a hit for each such part of it */
	RESUME_TIME = 50000,
	MAX_STOP_TIME = 20000000,
	FREE_STOP_TIME = 10000000, /* so that a short program is seen whole */
	FREE_SEEKING_TIME = 2000000000, /* likewise for the burst in which slow calls are sought */
	MAX_DEBT = 4096 /* in hits */
};

struct budget_terms {
	int64_t spacing; /* the least credit that a hit takes, in nanoseconds */
	int64_t burst, min_window, window_spread; /* in hits */
	uint32_t max_lead_in; /* in calls */
	uint32_t max_percent; /* of a thread's time that goes to hits, where their cost is known */
	bool has_cheap_stops; /* a stop counts only as the time that it took */
};

/*
 * A window mostly opens during a long call, so the calls that come first in it are not typical of all. For
 * durations, windows are therefore long, and start after a random number of calls.
 */
static const struct budget_terms for_entries = { 400000, 64, 10, 30 },
				 for_returns = { 250000, 2048, 384, 640, 128, 3 },
				 for_slow_calls = { 50000, 16384, 1536, 2560, 512, 10, true };

void hit_budget_start(struct hit_budget *budget, const struct breakpoint_request *request, uint64_t hit_cost,
		      uint64_t now)
{
	const struct budget_terms *terms = request->seeks_slow_calls ? &for_slow_calls
					   : request->returns	     ? &for_returns
								     : &for_entries;

	int64_t spacing = (int64_t)max_u64(terms->spacing, hit_cost * 100 / (terms->max_percent ?: 100));

	*budget = (struct hit_budget){ terms,
				       request->every_call,
				       terms->burst * spacing,
				       spacing,
				       .is_on = true,
				       .counted_until = now,
				       .poll_interval = MIN_POLL_INTERVAL };
}

void hit_budget_charge(struct hit_budget *budget, uint32_t tid)
{
	budget->credit -= budget->is_unlimited ? 0 : budget->spacing;
	budget->last_thread = budget->last_thread ?: tid;
}

void hit_budget_charge_stop(struct hit_budget *budget, uint64_t time)
{
	time = min_u64(time + RESUME_TIME, MAX_STOP_TIME);
	budget->stopped += time;
	if (budget->is_unlimited ||
	    budget->stopped <= (budget->terms->has_cheap_stops ? FREE_SEEKING_TIME : FREE_STOP_TIME))
		return;
	if (budget->terms->has_cheap_stops)
		budget->credit -= (int64_t)(time * 100 / budget->terms->max_percent);
	else
		budget->credit -= (int64_t)(time / STOP_TIME_PER_HIT) * budget->terms->spacing;
}

void hit_budget_start_turn(struct hit_budget *budget, uint64_t now)
{
	budget->is_on = true;
	budget->is_closing = false;
	budget->turn++;
	budget->turn_end = now + TURN / 2 + hash_u64(now) % TURN;
	budget->poll_interval = MIN_POLL_INTERVAL;
}

/* Time that the target has spent waiting for a CPU earns no credit. One thread stands for all. */
static int64_t take_delay(struct hit_budget *budget, uint64_t now)
{
	uint64_t delay = proc_run_delay(budget->timed_thread);
	uint64_t gained = delay > budget->timed_delay && now - budget->timed_at < STALE_DELAY
				  ? delay - budget->timed_delay
				  : 0;

	budget->timed_delay =
		budget->timed_thread == budget->last_thread ? delay : proc_run_delay(budget->last_thread);
	budget->timed_thread = budget->last_thread;
	budget->timed_at = now;
	budget->last_thread = 0;
	return (int64_t)min_u64(gained, STALE_DELAY);
}

void hit_budget_earn(struct hit_budget *budget, uint64_t now)
{
	const struct budget_terms *terms = budget->terms;

	budget->credit += (int64_t)(now - budget->counted_until);
	budget->counted_until = now;
	/* On a busy machine, a target that does little but hit breakpoints might never spend its credit. */
	if (terms->max_percent && budget->last_thread && now - budget->timed_at >= TURN)
		budget->credit -= take_delay(budget, now);
	if (budget->credit > terms->burst * budget->spacing)
		budget->credit = terms->burst * budget->spacing;
	budget->poll_interval = min_u64(2 * budget->poll_interval, MAX_POLL_INTERVAL);
	if (budget->is_on || now < budget->reopening)
		return;
	hit_budget_start_turn(budget, now);
	budget->lead_in = budget->was_limited ? hash_u64(~now) % (terms->max_lead_in + 1) : 0;
}

bool hit_budget_is_overdrawn(const struct hit_budget *budget)
{
	return budget->credit < -MAX_DEBT * budget->spacing;
}

void hit_budget_close(struct hit_budget *budget, uint64_t now)
{
	const struct budget_terms *terms = budget->terms;

	budget->is_on = false;
	budget->is_closing = budget->was_limited = true;
	budget->credit -= take_delay(budget, now);

	int64_t lack = terms->min_window * budget->spacing - budget->credit +
		       (int64_t)(hash_u64(now) % (uint64_t)(terms->window_spread * budget->spacing));

	budget->reopening = now + (lack > 0 ? (uint64_t)lack : 0);
}

uint64_t hit_budget_timeout(const struct hit_budget *budget)
{
	if (budget->is_on)
		return budget->is_closing ? 2ULL * MIN_POLL_INTERVAL : budget->poll_interval;
	return min_u64(budget->reopening - min_u64(budget->counted_until, budget->reopening),
		       4ULL * MAX_POLL_INTERVAL);
}
