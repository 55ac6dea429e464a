/*
 * What the controls say about the drift, and about how far a function strays from it by chance.
 *
 * A control's ratio is taken to be normal around the drift, with the variance `known + level² × exposure`,
 * unless it is one of the few that really changed. Neither the drift nor the level is known, so every pair of
 * them on a grid is weighed by how well it explains the controls. Two controls then give a wide bound and
 * fifty a narrow one, with no rule for either case. All ratios here are logarithms.
 */
#pragma once

#include "base/error.h"

enum {
	SCATTER_LEVELS = 12,
	SCATTER_DRIFTS = 251
};

struct variation {
	double known, exposure;
};

struct observation {
	double ratio;
	struct variation variation;
};

struct scatter {
	double centre; /* of the grid */
	double chances[SCATTER_LEVELS][SCATTER_DRIFTS]; /* their logarithms, less a constant */
};

/* For each level: its chance, and the drift's mean and variance in that case. */
struct belief {
	struct {
		double chance, drift, variance;
	} levels[SCATTER_LEVELS];
};

/* The drift is sought within a quarter of `centre`. */
void scatter_fit(struct scatter *scatter, double centre, const struct observation *controls, size_t count);

/* The mean of those controls that agree with the likeliest drift. `without`, which may be NULL, counts only
 * if no other does. */
double scatter_drift(const struct scatter *scatter, const struct observation *controls, size_t count,
		     const struct observation *without);

/* What follows from all controls but `without`, which may be NULL. */
struct belief scatter_belief(const struct scatter *scatter, const struct observation *without);

/* The distance from `drift` that an unchanged function exceeds with this chance. */
double belief_bound(const struct belief *belief, struct variation variation, double drift, double chance);

/* The variance that an unchanged function has beyond what is known, at the median level. */
double belief_excess(const struct belief *belief, struct variation variation);
