/* From a variance to the largest change that chance explains. */
#pragma once

#include "base/common.h"

/* The chance that anything at all is flagged in vain. Each function gets a part of it by its share of the
 * cost. */
#define FALSE_ALARMS 0.01

static inline double square(double value)
{
	return value * value;
}

struct variance {
	double value, freedom; /* the degrees of freedom behind an estimate */
};

/* What the sum of a known and an estimated variance exceeds, in either direction, with this chance. */
double variance_bound(double chance, double known, struct variance estimated);

/* The same for a single estimate, such as that of a total. */
static inline double variance_noise(struct variance estimated)
{
	return variance_bound(FALSE_ALARMS / 2, 0, estimated);
}

/* One cost over the runs of both sides. Zeroed, it has none. */
struct run_spread {
	double runs[2], means[2], squares;
};

void run_spread_add(struct run_spread *spread, bool side, double cost);

/* Of the difference of the sides' means. Between single runs it is zero, and has no freedom. */
struct variance run_spread_variance(const struct run_spread *spread);
