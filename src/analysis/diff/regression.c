#include "analysis/diff/regression.h"

#include <math.h>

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
		const struct compared **most = is_new ? &balance.most_added : &balance.most_grown;

		if (function->verdict == VERDICT_SLOWER && !*most)
			*most = function;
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

/* Whether `cost` can be the same work as `saving`. */
static bool makes_up_for(const struct comparison *comparison, double saving, double cost, double noise)
{
	double swing = comparison->knows_speed ? 0 : MACHINE_SWING;

	return cost <= saving * (1 + comparison->options.threshold + swing) + fmin(noise, saving / 2);
}

const struct compared *regression_find(const struct comparison *comparison)
{
	const struct compared *all = &comparison->all;
	struct balance sums = draw_balance(comparison);
	double net = all->after / comparison->drift - all->before;

	if (all->verdict == VERDICT_SLOWER)
		return all;
	if (all->verdict == VERDICT_FASTER ||
	    (comparison->knows_speed && -net > comparison->options.threshold * all->before &&
	     all->change < 0))
		return NULL;
	/* Inclusive costs overlap, so they have no sum. What moves stays within a caller. */
	if (comparison->options.children)
		return sums.most_grown ? sums.most_grown
		       : sums.most_added && !makes_up_for(comparison, sums.most_added->change - net,
							  sums.most_added->change, sums.most_added->noise)
			       ? sums.most_added
			       : NULL;
	if (sums.most_grown && !makes_up_for(comparison, sums.gone, sums.grown, sums.noise))
		return sums.most_grown;
	if (makes_up_for(comparison, sums.gone + sums.shrunk, sums.grown + sums.added, sums.noise))
		return NULL;
	return sums.most_added ? sums.most_added : sums.most_grown;
}
