/*
 * Chooses the intervals between samples, so that a small heap is seen whole and a busy one costs little. All
 * processes of a recording share the budget. They update it without a lock, since a lost update is harmless.
 *
 * A site's interval is the smaller of two:
 *
 *	the volume's   one for all sites; it gives each as many samples as its share of the bytes
 *	its own        a fraction of all that it has allocated, so that a rare leak shows beside much churn
 *
 * Each sample raises the interval or the fraction that it is due to, in proportion to what it has cost. Time
 * lowers both, by half in two seconds. So sampling starts fine, gets coarser with the logarithm of the
 * volume, and settles where it takes a fixed share of one CPU. Large blocks are all tracked, up to a
 * share of their own.
 *
 * A site whose samples are all freed at once adds only to heap-allocated, which strata get right with few
 * samples. It leaves a part of its share to the others.
 *
 * An interval never depends on the blocks that it is going to be applied to, so the estimates stay unbiased.
 */
#include "agent.h"

#define FRACTION_BITS 16 /* of `interval` */
#define COARSENESS_BITS 32
#define MAX_INTERVAL (UINT64_C(1) << 30)
#define MAX_COARSENESS (UINT64_C(1) << 44)

enum {
	HALF_LIFE = 2000000000,
	UPDATE_NANOSECONDS = 2000000,

	/* So many nanoseconds of samples raise a value by a factor of e. */
	VOLUME_COST = 14000000,
	MIN_SITES_COST = 2000000,
	CHEAP_COST = 4000, /* below it, the sites get more than that, by the square */

	/* Costly samples start coarser: with the square of the cost, over this. */
	START_DIVISOR = 16000,
	MAX_START = 16384,
	FINEST_FRACTION = 16384,
	SITE_HEAD_START = 16,
	CHURN_FACTOR = 4,

	MAX_LARGE_DEBT = 10000000,
	LARGE_TIME_DIVISOR = 400
};

static uint64_t decayed(uint64_t value, uint64_t elapsed)
{
	const uint64_t time_constant = HALF_LIFE * UINT64_C(1443) / 1000;

	value >>= min_u64(elapsed / HALF_LIFE, 63);
	return (unsigned __int128)value * time_constant / (time_constant + elapsed % HALF_LIFE);
}

static void pass_time(struct heap_budget *budget)
{
	uint64_t now = channel_now(), updated = LOAD(budget->updated), debt = LOAD(budget->large_debt);

	if (now - updated + UPDATE_NANOSECONDS < 2L * UPDATE_NANOSECONDS)
		return;

	uint64_t elapsed = now - min_u64(updated, now);

	STORE(budget->updated, now);
	STORE(budget->interval, decayed(LOAD(budget->interval), elapsed));
	STORE(budget->coarseness, decayed(LOAD(budget->coarseness), elapsed));
	STORE(budget->large_debt, debt - min_u64(debt, elapsed / LARGE_TIME_DIVISOR));
}

uint64_t budget_interval(uint64_t site_bytes, bool only_churns, enum budget_account *account)
{
	struct heap_control *control = channel_control();

	*account = BUDGET_VOLUME;
	if (!control || control->fixed_interval)
		return control ? control->fixed_interval : MAX_INTERVAL;
	pass_time(&control->budget);

	uint64_t common =
		min_u64(LOAD(control->budget.interval) >> FRACTION_BITS, MAX_INTERVAL / CHURN_FACTOR);
	unsigned __int128 own =
		(unsigned __int128)(site_bytes + SITE_HEAD_START) * LOAD(control->budget.coarseness) >>
		COARSENESS_BITS;
	uint64_t factor = only_churns ? CHURN_FACTOR : 1;

	if (own >= common)
		return max_u64(common, 1) * factor;
	*account = BUDGET_SITES;
	return max_u64(own, 1) * factor;
}

bool budget_allows_large(void)
{
	struct heap_control *control = channel_control();

	return control && (control->fixed_interval || LOAD(control->budget.large_debt) < MAX_LARGE_DEBT);
}

static uint64_t raised(uint64_t value, uint64_t min, uint64_t max, uint64_t cost, uint64_t cost_of_e)
{
	value = max_u64(value, min);
	return min_u64(value + value * cost / cost_of_e + 1, max);
}

static uint64_t sites_cost(uint64_t cost)
{
	cost = min_u64(cost + 1, CHEAP_COST);
	return (uint64_t)MIN_SITES_COST * CHEAP_COST * CHEAP_COST / (cost * cost);
}

void budget_charge(enum budget_account account, uint64_t cost)
{
	struct heap_control *control = channel_control();
	uint64_t start = min_u64(cost * cost / START_DIVISOR, MAX_START);

	if (!control)
		return;

	struct heap_budget *budget = &control->budget;

	if (account == BUDGET_LARGE)
		STORE(budget->large_debt, LOAD(budget->large_debt) + cost);
	else if (account == BUDGET_VOLUME)
		STORE(budget->interval, raised(LOAD(budget->interval), start << FRACTION_BITS,
					       MAX_INTERVAL << FRACTION_BITS, cost, VOLUME_COST));
	else
		STORE(budget->coarseness,
		      raised(LOAD(budget->coarseness),
			     (start << COARSENESS_BITS) / FINEST_FRACTION / (1000 * 1000 / START_DIVISOR),
			     MAX_COARSENESS, cost, sites_cost(cost)));
}
