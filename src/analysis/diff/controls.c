#include "analysis/diff/controls.h"

#include <math.h>

#include "analysis/diff/variance.h"

/* These are relative standard deviations. */
#define MAX_CONTROL_ERROR 0.2 /* of counting, for a function to be a control */
#define MAX_STAND_IN_ERROR 0.45 /* likewise in a flat profile, which has too few of those */
#define EQUAL_VOTES 0.05 /* controls that are counted more finely than this have about the same say */
#define MAX_REFERENCE_ERROR 0.06 /* of all other controls together, for them to show the drift */
#define MAX_WANDER 0.15 /* more than this is taken for a change in one part of the run */
#define STEADY_EXPOSURE 0.005 /* to what lasts a whole run, such as the layout of memory */
#define BLIND_EXPOSURE 0.007 /* of a function whose course says nothing */

/* A busy neighbour slows some loops and spares others, so this part of the drift is exposure too. A larger
 * drift than the second is more likely another amount of work. */
#define UNEVENNESS 0.2
#define MAX_UNEVEN_DRIFT 0.2

/*
 * Logarithms of ratios. A drift over the first is doubted if functions that stay within the second belie it.
 */
#define DOUBTFUL_DRIFT 0.075
#define STILLNESS 0.08

/* These are parts of the whole cost. */
#define MIN_ANCHOR 0.2 /* that must have stood still, to overrule the other controls */
#define MIN_REFERENCE 0.05 /* that the other controls must have, to show the drift */

enum {
	/* No control has under this part of the second heaviest's samples: those are often overheads that
	 * follow the machine's load. */
	LIGHTNESS = 20,
	/* Each control's wander is measured against the others, which are weighed by theirs. */
	ROUNDS_OF_WEIGHING = 3
};

double controls_counting_variance(const struct controls *controls, const struct compared *function,
				  bool total, double drift, double *common)
{
	const struct weight *all = controls->comparison->all.self;
	double units[2], squares = 0, even_squares = 0;

	for (int side = 0; side < 2; side++) {
		double period = (double)all[side].period / (double)all[side].samples;

		units[side] = period / controls->options->runs[side] / (side ? drift : 1);
		squares += compared_courses(function, total)[side].squares;
		even_squares += period * compared_mean(controls->options, function, total, side) *
				controls->options->runs[side];
	}
	*common = (compared_mean(controls->options, function, total, 0) * units[1] +
		   compared_mean(controls->options, function, total, 1) / drift * units[0]) /
		  (units[0] + units[1]);
	return squares / even_squares * (units[0] + units[1]) / *common;
}

static double wave_change(const struct course *courses, int wave)
{
	return courses[1].waves[wave] / courses[1].sum - courses[0].waves[wave] / courses[0].sum;
}

static bool are_steady(const struct course *courses)
{
	return course_is_steady(&courses[0]) && course_is_steady(&courses[1]);
}

/* The variance with which the function wanders against the steady controls. False if that cannot be seen. */
static bool measure_wander(const struct controls *controls, const struct compared *function, bool total,
			   double counting, double *wander)
{
	double reference[COURSE_WAVES] = { 0 }, precision = 0, power = 0, weights = 0;

	if (controls->options->waits || !are_steady(compared_courses(function, total)))
		return false;
	for (size_t i = 0; i < controls->count; i++) {
		const struct compared *other = controls->items[i].function;
		double weight = 1 / controls->observations[i].variation.known;

		if (other == function || !are_steady(other->self_course))
			continue;
		precision += weight;
		for (int wave = 0; wave < COURSE_WAVES; wave++)
			reference[wave] += weight * wave_change(other->self_course, wave);
	}
	if (precision <= 0)
		return false;

	/* The slower a wave, the more it says about the sum. */
	for (int wave = 0; wave < COURSE_WAVES; wave++) {
		double stray =
			wave_change(compared_courses(function, total), wave) - reference[wave] / precision;

		power += square(stray) / sqrt(wave + 1);
		weights += 1 / sqrt(wave + 1);
	}
	power /= weights;
	/* Part of it is the controls' own. */
	*wander = fmin(fmax(power - 1 / precision, power * counting / (counting + 1 / precision)),
		       square(MAX_WANDER));
	return true;
}

/*
 * A timer counts functions that take turns far more finely than by the root of n, and the wander shows that.
 * It is trusted to do so only within one thread, since it is blind to a CPU that is slower than
 * another.
 */
struct variation controls_variation(const struct controls *controls, const struct compared *function,
				    bool total, double counting)
{
	const struct course *courses = compared_courses(function, total);
	double wander, uneven = square(UNEVENNESS * fmin(fabs(controls->drift), MAX_UNEVEN_DRIFT));

	if (!measure_wander(controls, function, total, counting, &wander))
		return (struct variation){ counting, square(BLIND_EXPOSURE) + uneven };

	bool is_fine = comparison_has_drift(controls->options) &&
		       10 * (courses[0].aside + courses[1].aside) < courses[0].sum + courses[1].sum;
	/* A few waves can be small by luck, hence the margin. */
	double known = fmax(is_fine ? fmin(counting, counting / 10 + 1.5 * wander) : counting, wander);

	return (struct variation){ known, square(STEADY_EXPOSURE) + uneven + wander / 2 };
}

static int compare_variances(const void *left, const void *right)
{
	const struct control *a = left, *b = right;

	return a->counting != b->counting ? COMPARE(a->counting, b->counting)
					  : strcmp(a->function->name, b->function->name);
}

static int compare_ratios(const void *left, const void *right)
{
	const struct control *a = left, *b = right;

	return a->ratio != b->ratio ? COMPARE(a->ratio, b->ratio) : compare_variances(a, b);
}

static double vote(const struct control *control)
{
	return 1 / (control->counting + square(EQUAL_VOTES));
}

/* A weighted median, which sorts the controls. Of those in the middle third, it is the one that changed
 * least. */
static double middle_ratio(struct control *controls, size_t count)
{
	double all = 0, passed = 0, best = count ? INFINITY : 0;

	qsort(controls, count, sizeof(*controls), compare_ratios);
	for (size_t i = 0; i < count; i++)
		all += vote(&controls[i]);
	for (size_t i = 0; i < count && passed < 0.66 * all; i++) {
		passed += vote(&controls[i]);
		if (passed > 0.34 * all && fabs(controls[i].ratio) < fabs(best))
			best = controls[i].ratio;
	}
	return best;
}

/* They are judged by their own cost, since inclusive costs are not independent of each other. */
static struct error *choose_controls(struct controls *controls, double roughest)
{
	CLEANUP(vector_cleanup) VECTOR(struct control) fit = { 0 };

	vector_for_each(function, &controls->comparison->functions) {
		double before = compared_mean(controls->options, function, false, 0),
		       after = compared_mean(controls->options, function, false, 1), common;

		if (before <= 0 || after <= 0)
			continue;

		struct control control = { function, log(after / before),
					   controls_counting_variance(controls, function, false,
								      after / before, &common) };

		if (control.counting <= square(roughest))
			TRY_ALLOC(vector_push(&fit, control));
	}
	vector_sort(&fit, compare_variances);

	double min = fit.count > 1 ? compared_samples(fit.items[1].function, false) / LIGHTNESS : 0;

	controls->count = 0;
	vector_for_each(control, &fit)
		if (controls->count < MAX_CONTROLS && compared_samples(control->function, false) >= min)
			controls->items[controls->count++] = *control;
	return NULL;
}

static void observe_controls(struct controls *controls)
{
	controls->drift = middle_ratio(controls->items, controls->count);
	for (size_t i = 0; i < controls->count; i++)
		controls->observations[i] =
			(struct observation){ controls->items[i].ratio, { controls->items[i].counting } };
	for (int round = 0; round < ROUNDS_OF_WEIGHING; round++)
		for (size_t i = 0; i < controls->count; i++)
			controls->observations[i].variation = controls_variation(
				controls, controls->items[i].function, false, controls->items[i].counting);
	scatter_fit(&controls->scatter, controls->drift, controls->observations, controls->count);
	controls->belief = scatter_belief(&controls->scatter, NULL);
	controls->drift = scatter_drift(&controls->scatter, controls->observations, controls->count, NULL);
}

/* Whether it is clearly apart from the drift, and far nearer to no change at all. */
static bool stands_still(const struct observation *control, double drift)
{
	double distance = fabs(control->ratio - drift);

	return fabs(control->ratio) <= fmin(STILLNESS, distance / 3) &&
	       distance > 3 * sqrt(control->variation.known);
}

/*
 * A machine that ran at such another speed would have taken the total along, unless a clock ended the runs.
 */
static bool total_belies(const struct controls *controls, double drift)
{
	const struct compared *all = &controls->comparison->all;
	double total = log(compared_mean(controls->options, all, false, 1) /
			   compared_mean(controls->options, all, false, 0));

	return !controls->comparison->has_fixed_length && fabs(total) < log1p(MACHINE_SWING) &&
	       fabs(drift) > M_LN2;
}

/*
 * A change can touch most of a program. That the machine's speed changed too, by just as much as a large part
 * of the program did the other way, is less likely. So what stood still shows the drift, and what went with
 * the majority is no control. If nothing stood still and the total belies the drift, there are no controls.
 */
static void anchor_controls(struct controls *controls)
{
	double middle = controls->scatter.centre, still = 0;
	size_t kept = 0;

	if (!comparison_has_drift(controls->options) || fabs(middle) < DOUBTFUL_DRIFT)
		return;
	for (size_t i = 0; i < controls->count; i++)
		if (stands_still(&controls->observations[i], middle))
			still += compared_mean(controls->options, controls->items[i].function, false, 0);

	bool has_anchor =
		still >= MIN_ANCHOR * compared_mean(controls->options, &controls->comparison->all, false, 0);

	if (!has_anchor && !total_belies(controls, middle))
		return;
	for (size_t i = 0; has_anchor && i < controls->count; i++)
		if (fabs(controls->items[i].ratio) < fabs(middle) / 2)
			controls->items[kept++] = controls->items[i];
	controls->count = kept;
	controls->is_anchored = true;
	observe_controls(controls);
}

static void measure_speeds(struct controls *controls)
{
	const uint32_t *runs = controls->options->runs;

	for (uint32_t run = 0; run < runs[0] + runs[1]; run++) {
		struct control parts[MAX_CONTROLS];
		int side = comparison_side(controls->options, run);
		size_t count = 0;

		for (const struct control *control = controls->items;
		     control < controls->items + controls->count; control++) {
			double part = control->function->runs[run].self /
				      compared_mean(controls->options, control->function, false, side);

			if (part > 0)
				parts[count++] =
					(struct control){ control->function, log(part), control->counting };
		}
		controls->speeds[run] = exp(middle_ratio(parts, count));
	}
}

bool controls_show_drift(const struct controls *controls, const struct compared *function)
{
	double precision = 0, samples = 0, heaviest = 0;

	if (controls->is_anchored)
		return true;
	for (const struct control *control = controls->items; control < controls->items + controls->count;
	     control++) {
		heaviest = fmax(heaviest, compared_samples(control->function, false));
		if (control->function == function)
			continue;
		precision += 1 / control->counting;
		samples += compared_samples(control->function, false);
	}
	/* A function that has nearly all the samples is no reference for its callers. */
	if (!function || (controls->options->children && compared_samples(function, false) < heaviest))
		samples -= heaviest;
	return comparison_has_drift(controls->options) && precision * square(MAX_REFERENCE_ERROR) >= 1 &&
	       samples >= MIN_REFERENCE * compared_samples(&controls->comparison->all, false);
}

double controls_ask_others(const struct controls *controls, const struct compared *function, bool drifts,
			   struct belief *belief)
{
	double drift = controls->drift;

	*belief = controls->belief;
	for (size_t i = 0; i < controls->count; i++) {
		if (controls->items[i].function != function)
			continue;
		*belief = scatter_belief(&controls->scatter, &controls->observations[i]);
		drift = scatter_drift(&controls->scatter, controls->observations, controls->count,
				      &controls->observations[i]);
	}
	for (int level = 0; !drifts && level < SCATTER_LEVELS; level++)
		belief->levels[level].drift = belief->levels[level].variance = 0;
	return drifts ? exp(drift) : 1;
}

struct error *controls_find(struct controls *controls, struct comparison *comparison)
{
	const uint32_t *runs = comparison->options.runs;

	*controls = (struct controls){ comparison, &comparison->options,
				       .speeds = arena_zero(&comparison->arena, runs[0] + runs[1],
							    sizeof(double)) };
	TRY_ALLOC(controls->speeds);
	TRY(choose_controls(controls, MAX_CONTROL_ERROR));
	if (!controls_show_drift(controls, NULL)) {
		TRY(choose_controls(controls, MAX_STAND_IN_ERROR));
		if (!controls_show_drift(controls, NULL))
			TRY(choose_controls(controls, MAX_CONTROL_ERROR));
	}
	observe_controls(controls);
	anchor_controls(controls);
	measure_speeds(controls);
	return NULL;
}
