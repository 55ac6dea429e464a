#include "analysis/diff/scatter.h"

#include <float.h>
#include <math.h>

#include "analysis/diff/variance.h"

#define DRIFT_STEP 0.002

/* Before any control is seen: the scale of the drift, and the power by which levels over 1 grow rarer. */
#define TYPICAL_DRIFT 0.05
#define LEVEL_TAIL 3

/* The part of the controls that really changed, and the scale of such a change. */
#define CHANGED 0.02
#define TYPICAL_CHANGE 0.3

/* From 0.25 to 22. */
static double level_at(int index)
{
	return 0.25 * pow(1.5, index);
}

static double drift_at(const struct scatter *scatter, int index)
{
	return scatter->centre + DRIFT_STEP * (index - (SCATTER_DRIFTS - 1) / 2.0);
}

/* It is never finer than the grid. */
static double variance_at(struct variation variation, int level)
{
	return variation.known + square(level_at(level)) * variation.exposure + square(DRIFT_STEP);
}

static double cauchy(double value, double scale)
{
	return 1 / (M_PI * scale * (1 + square(value / scale)));
}

static double chance_if_unchanged(double stray, double variance)
{
	return (1 - CHANGED) * exp(-square(stray) / (2 * variance)) / sqrt(2 * M_PI * variance);
}

static double chance_if_changed(double stray)
{
	return CHANGED * cauchy(stray, TYPICAL_CHANGE);
}

/* With a `sign` of -1, it takes the control out again. */
static void weigh(struct scatter *scatter, const struct observation *control, int sign)
{
	for (int level = 0; level < SCATTER_LEVELS; level++) {
		double variance = variance_at(control->variation, level);

		for (int i = 0; i < SCATTER_DRIFTS; i++) {
			double stray = control->ratio - drift_at(scatter, i);

			scatter->chances[level][i] +=
				sign * log(chance_if_unchanged(stray, variance) + chance_if_changed(stray));
		}
	}
}

void scatter_fit(struct scatter *scatter, double centre, const struct observation *controls, size_t count)
{
	scatter->centre = centre;
	for (int level = 0; level < SCATTER_LEVELS; level++)
		for (int i = 0; i < SCATTER_DRIFTS; i++)
			scatter->chances[level][i] = log(cauchy(drift_at(scatter, i), TYPICAL_DRIFT) /
							 (1 + pow(level_at(level), LEVEL_TAIL)));
	for (size_t i = 0; i < count; i++)
		weigh(scatter, &controls[i], 1);
}

static void find_likeliest(const struct scatter *scatter, int *best_level, int *best_drift)
{
	*best_level = *best_drift = 0;
	for (int level = 0; level < SCATTER_LEVELS; level++)
		for (int i = 0; i < SCATTER_DRIFTS; i++)
			if (scatter->chances[level][i] > scatter->chances[*best_level][*best_drift]) {
				*best_level = level;
				*best_drift = i;
			}
}

double scatter_drift(const struct scatter *scatter, const struct observation *controls, size_t count,
		     const struct observation *without)
{
	double sum = 0, precision = 0;
	int level, drift;

	find_likeliest(scatter, &level, &drift);
	for (const struct observation *control = controls; control < controls + count; control++) {
		double stray = control->ratio - drift_at(scatter, drift);
		double variance = variance_at(control->variation, level);

		if (control == without || square(stray) > square(2) * variance)
			continue;
		sum += control->ratio / variance;
		precision += 1 / variance;
	}
	if (precision > 0)
		return sum / precision;
	return without ? without->ratio : scatter->centre;
}

struct belief scatter_belief(const struct scatter *scatter, const struct observation *without)
{
	struct scatter others = *scatter;
	struct belief belief;
	int best_level, best_drift;
	double all = 0;

	if (without)
		weigh(&others, without, -1);
	find_likeliest(&others, &best_level, &best_drift);
	for (int level = 0; level < SCATTER_LEVELS; level++) {
		double sum = DBL_MIN, drifts = 0, squares = 0;

		for (int i = 0; i < SCATTER_DRIFTS; i++) {
			double chance =
				exp(others.chances[level][i] - others.chances[best_level][best_drift]);

			sum += chance;
			drifts += chance * drift_at(scatter, i);
			squares += chance * square(drift_at(scatter, i));
		}
		belief.levels[level].chance = sum;
		belief.levels[level].drift = drifts / sum;
		belief.levels[level].variance = fmax(squares / sum - square(drifts / sum), 0);
		all += sum;
	}
	for (int level = 0; level < SCATTER_LEVELS; level++)
		belief.levels[level].chance /= all;
	return belief;
}

double belief_bound(const struct belief *belief, struct variation variation, double drift, double chance)
{
	double scales[SCATTER_LEVELS], low = 0, high = 32;

	for (int level = 0; level < SCATTER_LEVELS; level++)
		scales[level] = sqrt(2 * (variance_at(variation, level) + belief->levels[level].variance));
	for (int step = 0; step < 20; step++) {
		double middle = (low + high) / 2, beyond = 0;

		for (int level = 0; level < SCATTER_LEVELS; level++) {
			double offset = belief->levels[level].drift - drift;

			beyond += belief->levels[level].chance / 2 *
				  (erfc((middle - offset) / scales[level]) +
				   erfc((middle + offset) / scales[level]));
		}
		*(beyond > chance ? &low : &high) = middle;
	}
	return high;
}

double belief_excess(const struct belief *belief, struct variation variation)
{
	int level = 0;

	for (double passed = 0; level + 1 < SCATTER_LEVELS; level++)
		if ((passed += belief->levels[level].chance) >= 0.5)
			break;
	return square(level_at(level)) * variation.exposure;
}
