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

const struct compared *regression_find(const struct comparison *comparison)
{
	const struct compared *all = &comparison->all;
	struct balance sums = draw_balance(comparison);
	const struct compared *cause = sums.most_grown;
	double net = all->after / comparison->drift - all->before;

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
