/*
 * The verdict of --fail-on-regression. Runs whose lengths agree within 1% count as time-limited. In those a
 * slower build does less work in the same total, so the total counts only once the drift is taken out.
 *
 * The elapsed time of --wall fails if it is slower, or if it rose by more than the threshold and a function
 * or the total is slower. So more work in a thread that nobody waits for passes.
 */
#include "analysis/diff/regression.h"

#include <math.h>

#include "analysis/diff/elapsed.h"

/* Sums of changes, without their signs. */
struct balance {
	double grown, added; /* in functions that both builds have, and in new ones */
	double shrunk, gone;
	double noise; /* of all that are flagged */
	const struct compared *most_grown, *most_added; /* of the flagged, or NULL */
};

static struct balance draw_balance(const struct comparison *comparison)
{
	struct balance balance = { 0 };

	vector_for_each(function, &comparison->functions) {
		bool is_new = function->before <= 0;
		const struct compared **max = is_new ? &balance.most_added : &balance.most_grown;

		if (function->verdict == VERDICT_SLOWER && !*max)
			*max = function;
		if (verdict_is_flagged(function->verdict))
			balance.noise = hypot(balance.noise, function->noise);
		if (is_new)
			balance.added += function->change;
		else if (function->after <= 0)
			balance.gone -= function->change;
		else if (function->verdict == VERDICT_SLOWER)
			balance.grown += function->change;
		else if (function->verdict == VERDICT_FASTER)
			balance.shrunk -= function->change;
	}
	return balance;
}

/* Whether the costs can be the same work as the savings. The noise excuses only a part of those. */
static bool has_only_moved(const struct comparison *comparison, const struct balance *sums)
{
	double swing = comparison->knows_speed ? 0 : MACHINE_SWING;

	return sums->grown + sums->added <=
	       (sums->gone + sums->shrunk) * (1 + comparison->options.threshold + swing) +
		       fmin(sums->noise, sums->gone / 2 + sums->shrunk / 4);
}

/*
 * A rise that the machine could explain counts if a function or the total explains it too. On a loaded
 * machine threads also wait longer for each other, so such waits then explain nothing.
 */
static const struct compared *find_in_elapsed_time(const struct comparison *comparison)
{
	const struct compared *elapsed = &comparison->elapsed, *all = &comparison->all;
	bool is_loaded = elapsed_load(comparison) > elapsed->change / 2;

	if (elapsed->verdict == VERDICT_SLOWER)
		return elapsed;
	if (elapsed->change <= comparison->options.threshold * elapsed->before)
		return NULL;
	vector_for_each(row, &comparison->functions)
		if (row->verdict == VERDICT_SLOWER &&
		    !(is_loaded && elapsed_may_follow_load(comparison, row)))
			return row;
	return all->verdict == VERDICT_SLOWER && !(is_loaded && elapsed_may_follow_load(comparison, all))
		       ? all
		       : NULL;
}

const struct compared *regression_find(const struct comparison *comparison)
{
	const struct compared *all = &comparison->all;
	struct balance sums = draw_balance(comparison);
	const struct compared *cause = sums.most_grown;
	double net = all->after / comparison->drift - all->before;

	if (comparison->options.wall_runs && !comparison->has_fixed_length &&
	    !comparison->options.is_narrowed)
		return find_in_elapsed_time(comparison);
	/* Only the running time drifts. */
	if (comparison->options.wall_runs)
		net = all->change -
		      elapsed_time_in(comparison, all, THREAD_RUNNING, 1) * (1 - 1 / comparison->drift);
	if (all->verdict == VERDICT_SLOWER)
		return all;
	if (all->verdict == VERDICT_FASTER || net <= 0 || (all->change <= 0 && !comparison->has_fixed_length))
		return NULL;
	if (!cause || (sums.most_added && sums.most_added->change > cause->change))
		cause = sums.most_added;
	/* Inclusive costs overlap, so they have no sum. What the total did not gain, others have saved. */
	if (cause && comparison->options.children) {
		sums = (struct balance){ .grown = cause->change, .noise = cause->noise };
		*(cause->before > 0 ? &sums.shrunk : &sums.gone) = fmax(cause->change - net, 0);
	}
	return has_only_moved(comparison, &sums) ? NULL : cause;
}
