#include "analysis/diff/variance.h"

#include <math.h>

/* The z that a normal variable exceeds, in either direction, with this chance. */
static double normal_bound(double chance)
{
	double low = 0, high = 10;

	for (int step = 0; step < 24; step++) {
		double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
	}
	return high;
}

/* Satterthwaite's freedom, and Wallace's form of Student's t. */
double variance_bound(double chance, double known, struct variance estimated)
{
	double z = normal_bound(chance), sum = known + estimated.value;

	if (estimated.value <= 0)
		return z * sqrt(sum);

	double freedom = estimated.freedom * square(sum / estimated.value);

	return sqrt(sum * freedom * expm1(square(z * (8 * freedom + 3) / (8 * freedom + 1)) / freedom));
}

/* Welford's method. */
void run_spread_add(struct run_spread *spread, bool side, double cost)
{
	double stray = cost - spread->means[side];

	spread->means[side] += stray / ++spread->runs[side];
	spread->squares += stray * (cost - spread->means[side]);
}

struct variance run_spread_variance(const struct run_spread *spread)
{
	const double *runs = spread->runs;
	double freedom = runs[0] + runs[1] - 2;

	return (struct variance){ freedom ? spread->squares / freedom * (1 / runs[0] + 1 / runs[1]) : 0,
				  freedom };
}
