/*
 * The noise model of noise.h.
 *
 * - The drift is the typical ratio of up to MAX_CONTROLS heavy functions. If most of them moved by over
 *   DOUBTFUL_DRIFT while MIN_ANCHOR of the cost clearly did not, the drift is taken from that unmoved part. A
 *   factor over 2 is no drift unless the total changed with it.
 * - A function gets wider bounds if it varies within a run, and every function does when the drift is large.
 *   A function with nearly all the samples has no control, so its raw change is judged.
 * - Without repeated runs, a light function must change by MAX_EPISODE of the total if it is in the kernel or
 *   runs in only a part of the run, since a JIT's warm-up varies by that much. The kernel's interrupt and
 *   scheduling code and the spin loops of Go and the JVM follow the machine's load, and must change by
 *   MAX_LOAD.
 * - What slows everything alike shows only in the total, which between single runs may differ by
 *   MACHINE_SWING.
 */
#include "analysis/diff/noise.h"

#include <math.h>

#include "analysis/diff/scatter.h"

/* The chance that anything at all is flagged in vain. Each function gets a part of it by its share of the
 * cost. */
#define FALSE_ALARMS 0.01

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
#define MAX_EPISODE 0.02 /* by which a burst of interrupts, or a wait for a compiler, varies */
#define MAX_LOAD 0.1 /* that other tasks put on this one */
#define LIGHT_FUNCTION 0.05 /* a heavier one is more than an episode */

enum {
	MAX_CONTROLS = 50,
	/* No control has under this part of the second heaviest's samples: those are often overheads that
	 * follow the machine's load. */
	LIGHTNESS = 20,
	/* Each control's wander is measured against the others, which are weighed by theirs. */
	ROUNDS_OF_WEIGHING = 3,
	/* Against a function's own runs, the scatter of the controls counts as this many. */
	WEIGHT_OF_CONTROLS = 2
};

/* A relative variance, and the degrees of freedom behind it. */
struct variance {
	double value, freedom;
};

struct control {
	const struct compared *function;
	double ratio; /* its logarithm */
	double counting; /* the variance of that, if samples were independent */
};

struct judge {
	struct comparison *comparison;
	const struct comparison_options *options;
	struct control controls[MAX_CONTROLS];
	struct observation observations[MAX_CONTROLS]; /* by control */
	size_t count;
	bool is_anchored; /* most functions moved, and only those that stood still are controls */
	struct scatter scatter;
	struct belief belief; /* from all the controls */
	double drift; /* likewise; its logarithm */
	double *speeds; /* by run: its typical cost, against the mean of its side */
};

static double square(double value)
{
	return value * value;
}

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

/* Likewise for a sum of a known and an estimated variance: Satterthwaite's freedom, and Wallace's form of
 * Student's t. */
static double bound(double chance, double known, struct variance estimated)
{
	double z = normal_bound(chance), sum = known + estimated.value;

	if (estimated.value <= 0)
		return z * sqrt(sum);

	double freedom = estimated.freedom * square(sum / estimated.value);

	return sqrt(sum * freedom * expm1(square(z * (8 * freedom + 3) / (8 * freedom + 1)) / freedom));
}

double noise_of_estimate(double variance, double freedom)
{
	return bound(FALSE_ALARMS / 2, 0, (struct variance){ variance, freedom });
}

/* Of both sides, so that it says nothing about the change. */
static double samples_of(const struct compared *function, bool total)
{
	const struct weight *weights = total ? function->total : function->self;

	return (double)(weights[0].samples + weights[1].samples);
}

static const struct course *courses_of(const struct compared *function, bool total)
{
	return total ? function->total_course : function->self_course;
}

static double mean_cost(const struct judge *judge, const struct compared *function, bool total, int side)
{
	return (double)(total ? function->total : function->self)[side].period / judge->options->runs[side];
}

/*
 * Returns the relative variance of counting if nothing changed, and sets `*common` to the cost in that case.
 */
static double counting_variance(const struct judge *judge, const struct compared *function, bool total,
				double drift, double *common)
{
	const struct weight *all = judge->comparison->all.self;
	double units[2], squares = 0, even_squares = 0;

	for (int side = 0; side < 2; side++) {
		double period = (double)all[side].period / (double)all[side].samples;

		units[side] = period / judge->options->runs[side] / (side ? drift : 1);
		squares += courses_of(function, total)[side].squares;
		even_squares += period * mean_cost(judge, function, total, side) * judge->options->runs[side];
	}
	*common = (mean_cost(judge, function, total, 0) * units[1] +
		   mean_cost(judge, function, total, 1) / drift * units[0]) /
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
static bool measure_wander(const struct judge *judge, const struct compared *function, bool total,
			   double counting, double *wander)
{
	double reference[COURSE_WAVES] = { 0 }, precision = 0, power = 0, weights = 0;

	if (judge->options->waits || !are_steady(courses_of(function, total)))
		return false;
	for (size_t i = 0; i < judge->count; i++) {
		const struct compared *other = judge->controls[i].function;
		double weight = 1 / judge->observations[i].variation.known;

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
		double stray = wave_change(courses_of(function, total), wave) - reference[wave] / precision;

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
static struct variation variation_of(const struct judge *judge, const struct compared *function, bool total,
				     double counting)
{
	const struct course *courses = courses_of(function, total);
	double wander, uneven = square(UNEVENNESS * fmin(fabs(judge->drift), MAX_UNEVEN_DRIFT));

	if (!measure_wander(judge, function, total, counting, &wander))
		return (struct variation){ counting, square(BLIND_EXPOSURE) + uneven };

	bool is_fine = comparison_has_drift(judge->options) &&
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
static struct error *choose_controls(struct judge *judge, double roughest)
{
	CLEANUP(vector_cleanup) VECTOR(struct control) fit = { 0 };

	vector_for_each(function, &judge->comparison->functions) {
		double before = mean_cost(judge, function, false, 0),
		       after = mean_cost(judge, function, false, 1), common;

		if (before <= 0 || after <= 0)
			continue;

		struct control control = { function, log(after / before),
					   counting_variance(judge, function, false, after / before,
							     &common) };

		if (control.counting <= square(roughest))
			TRY_ALLOC(vector_push(&fit, control));
	}
	vector_sort(&fit, compare_variances);

	double min = fit.count > 1 ? samples_of(fit.items[1].function, false) / LIGHTNESS : 0;

	judge->count = 0;
	vector_for_each(control, &fit)
		if (judge->count < MAX_CONTROLS && samples_of(control->function, false) >= min)
			judge->controls[judge->count++] = *control;
	return NULL;
}

static void observe_controls(struct judge *judge)
{
	judge->drift = middle_ratio(judge->controls, judge->count);
	for (size_t i = 0; i < judge->count; i++)
		judge->observations[i] =
			(struct observation){ judge->controls[i].ratio, { judge->controls[i].counting } };
	for (int round = 0; round < ROUNDS_OF_WEIGHING; round++)
		for (size_t i = 0; i < judge->count; i++)
			judge->observations[i].variation = variation_of(judge, judge->controls[i].function,
									false, judge->controls[i].counting);
	scatter_fit(&judge->scatter, judge->drift, judge->observations, judge->count);
	judge->belief = scatter_belief(&judge->scatter, NULL);
	judge->drift = scatter_drift(&judge->scatter, judge->observations, judge->count, NULL);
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
static bool total_belies(const struct judge *judge, double drift)
{
	const struct compared *all = &judge->comparison->all;
	double total = log(mean_cost(judge, all, false, 1) / mean_cost(judge, all, false, 0));

	return !judge->comparison->has_fixed_length && fabs(total) < log1p(MACHINE_SWING) &&
	       fabs(drift) > M_LN2;
}

/*
 * A change can touch most of a program. That the machine's speed changed too, by just as much as a large part
 * of the program did the other way, is less likely. So what stood still shows the drift, and what went with
 * the majority is no control. If nothing stood still and the total belies the drift, there are no controls.
 */
static void anchor_controls(struct judge *judge)
{
	double middle = judge->scatter.centre, still = 0;
	size_t kept = 0;

	if (!comparison_has_drift(judge->options) || fabs(middle) < DOUBTFUL_DRIFT)
		return;
	for (size_t i = 0; i < judge->count; i++)
		if (stands_still(&judge->observations[i], middle))
			still += mean_cost(judge, judge->controls[i].function, false, 0);

	bool has_anchor = still >= MIN_ANCHOR * mean_cost(judge, &judge->comparison->all, false, 0);

	if (!has_anchor && !total_belies(judge, middle))
		return;
	for (size_t i = 0; has_anchor && i < judge->count; i++)
		if (fabs(judge->controls[i].ratio) < fabs(middle) / 2)
			judge->controls[kept++] = judge->controls[i];
	judge->count = kept;
	judge->is_anchored = true;
	observe_controls(judge);
}

static void measure_speeds(struct judge *judge)
{
	const uint32_t *runs = judge->options->runs;

	for (uint32_t run = 0; run < runs[0] + runs[1]; run++) {
		struct control controls[MAX_CONTROLS];
		size_t count = 0;

		for (const struct control *control = judge->controls;
		     control < judge->controls + judge->count; control++) {
			double part = control->function->runs[run].self /
				      mean_cost(judge, control->function, false, run >= runs[0]);

			if (part > 0)
				controls[count++] =
					(struct control){ control->function, log(part), control->counting };
		}
		judge->speeds[run] = exp(middle_ratio(controls, count));
	}
}

/*
 * The variance of the difference of the sides' means, counting included, as the function's own runs show it.
 */
static struct variance variance_of_runs(const struct judge *judge, const struct compared *function, bool raw,
					double drift, double common)
{
	const uint32_t *runs = judge->options->runs;
	double squares = 0, freedom = runs[0] + runs[1] - 2;

	for (uint32_t side = 0, first = 0; side < 2; first += runs[side++]) {
		double sum = 0, sum_of_squares = 0;

		for (uint32_t run = first; run < first + runs[side]; run++) {
			double cost = judge->options->children ? function->runs[run].total
							       : function->runs[run].self;

			cost /= (raw ? 1 : judge->speeds[run]) * (side ? drift : 1) * common;
			sum += cost;
			sum_of_squares += square(cost);
		}
		squares += fmax(sum_of_squares - square(sum) / runs[side], 0);
	}
	return (struct variance){ freedom ? squares / freedom * (1.0 / runs[0] + 1.0 / runs[1]) : 0,
				  freedom };
}

/* Whether the other controls are enough to show the drift. With no `function`, whether all of them are. */
static bool has_reference(const struct judge *judge, const struct compared *function)
{
	double precision = 0, samples = 0, heaviest = 0;

	if (judge->is_anchored)
		return true;
	for (const struct control *control = judge->controls; control < judge->controls + judge->count;
	     control++) {
		heaviest = fmax(heaviest, samples_of(control->function, false));
		if (control->function == function)
			continue;
		precision += 1 / control->counting;
		samples += samples_of(control->function, false);
	}
	/* A function that has nearly all the samples is no reference for its callers. */
	if (!function || (judge->options->children && samples_of(function, false) < heaviest))
		samples -= heaviest;
	return comparison_has_drift(judge->options) && precision * square(MAX_REFERENCE_ERROR) >= 1 &&
	       samples >= MIN_REFERENCE * samples_of(&judge->comparison->all, false);
}

enum verdict noise_verdict(const struct comparison_options *options, const struct compared *row, double total)
{
	double size = fabs(row->change);

	if (size <= row->noise)
		return VERDICT_NOISE;
	if (size < options->threshold * row->before || size < options->min_share * total)
		return VERDICT_SMALL;
	return row->change > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
}

static void give_verdict(const struct judge *judge, struct compared *function, double drift)
{
	const struct comparison_options *options = judge->options;

	function->before = mean_cost(judge, function, options->children, 0);
	function->after = mean_cost(judge, function, options->children, 1);
	function->drift = drift;
	function->change = function->after / drift - function->before;
	function->verdict = noise_verdict(options, function, judge->comparison->all.before);
}

/* A function is no evidence about itself. Returns the drift. */
static double ask_the_others(const struct judge *judge, const struct compared *function, bool drifts,
			     struct belief *belief)
{
	double drift = judge->drift;

	*belief = judge->belief;
	for (size_t i = 0; i < judge->count; i++) {
		if (judge->controls[i].function != function)
			continue;
		*belief = scatter_belief(&judge->scatter, &judge->observations[i]);
		drift = scatter_drift(&judge->scatter, judge->observations, judge->count,
				      &judge->observations[i]);
	}
	for (int level = 0; !drifts && level < SCATTER_LEVELS; level++)
		belief->levels[level].drift = belief->levels[level].variance = 0;
	return drifts ? exp(drift) : 1;
}

/*
 * Interrupts and preemption, which the kernel charges to whichever task they hit, and the loops in which a
 * runtime waits for a thread that may have been preempted.
 */
static bool follows_the_load(const struct compared *function)
{
	static const char *const parts[] = { "irqentry_",  "irq_exit", "softirq",	    "sysvec_",
					     "_interrupt", "schedule", "finish_task_switch" };
	static const char *const spins[] = { "runtime.procyield", "runtime.osyield", "runtime.suspendG",
					     "SpinPause" };

	if (!function->symbol)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(spins); i++)
		if (!strcmp(function->symbol, spins[i]))
			return true;
	for (size_t i = 0; function->kind == CODE_KERNEL && i < ARRAY_SIZE(parts); i++)
		if (strstr(function->symbol, parts[i]))
			return true;
	return false;
}

/* The part of the whole by which a single run can be off in this function, whatever else is known. */
static double longest_episode(const struct judge *judge, const struct compared *function, double common)
{
	const struct course *courses = courses_of(function, judge->options->children);
	bool is_steady = course_is_steady(&courses[courses[1].sum > courses[0].sum]);

	if (judge->options->waits)
		return 0;
	if (follows_the_load(function))
		return MAX_LOAD;
	return common < LIGHT_FUNCTION * judge->comparison->all.before &&
			       (function->kind == CODE_KERNEL || !is_steady)
		       ? MAX_EPISODE
		       : 0;
}

static double noise_of_runs(const struct belief *belief, struct variation variation, struct variance own,
			    double chance)
{
	double freedom = own.freedom + WEIGHT_OF_CONTROLS, excess = fmax(own.value - variation.known, 0);
	double pooled =
		(own.freedom * excess + WEIGHT_OF_CONTROLS * belief_excess(belief, variation)) / freedom;
	double of_drift = 0;

	for (int level = 0; level < SCATTER_LEVELS; level++)
		of_drift += belief->levels[level].chance * belief->levels[level].variance;
	return bound(chance, variation.known + of_drift, (struct variance){ fmax(excess, pooled), freedom });
}

static void judge_function(const struct judge *judge, struct compared *function, double share)
{
	struct comparison *comparison = judge->comparison;
	bool drifts = has_reference(judge, function);
	struct belief belief;
	double drift = ask_the_others(judge, function, drifts, &belief), chance = FALSE_ALARMS * share,
	       common;
	double counting = counting_variance(judge, function, judge->options->children, drift, &common);
	struct variation variation = variation_of(judge, function, judge->options->children, counting);
	struct variance own = variance_of_runs(judge, function, !drifts, drift, common);

	variation.known = fmax(variation.known, drifts ? 0 : counting);
	function->noise = common * (own.freedom ? noise_of_runs(&belief, variation, own, chance)
						: belief_bound(&belief, variation, log(drift), chance));
	if (!own.freedom)
		function->noise = fmax(function->noise,
				       longest_episode(judge, function, common) * comparison->all.before);
	give_verdict(judge, function, drift);
	if (verdict_is_flagged(function->verdict) && !drifts && !own.freedom &&
	    comparison_has_drift(judge->options))
		comparison->lacks_reference = true;
}

static void judge_total(const struct judge *judge)
{
	struct compared *all = &judge->comparison->all;
	double common, counting = counting_variance(judge, all, false, 1, &common);
	struct variance own = variance_of_runs(judge, all, true, 1, common);

	own.value = fmax(own.value - counting, 0);
	all->noise = common * bound(FALSE_ALARMS / 2, counting, own);
	give_verdict(judge, all, 1);
	if (own.freedom || judge->options->absolute || judge->options->counts_work)
		return;
	all->noise = hypot(all->noise, MACHINE_SWING * fmin(all->before, all->after));
	give_verdict(judge, all, 1);
	if (all->verdict == VERDICT_NOISE)
		all->verdict = VERDICT_UNKNOWN;
}

struct error *noise_judge(struct comparison *comparison)
{
	const uint32_t *runs = comparison->options.runs;
	struct judge judge = { comparison, &comparison->options,
			       .speeds = arena_zero(&comparison->arena, runs[0] + runs[1], sizeof(double)) };
	double sizes = 0;

	TRY_ALLOC(judge.speeds);
	TRY(choose_controls(&judge, MAX_CONTROL_ERROR));
	if (!has_reference(&judge, NULL)) {
		TRY(choose_controls(&judge, MAX_STAND_IN_ERROR));
		if (!has_reference(&judge, NULL))
			TRY(choose_controls(&judge, MAX_CONTROL_ERROR));
	}
	observe_controls(&judge);
	anchor_controls(&judge);
	comparison->has_drift = judge.count && has_reference(&judge, NULL);
	comparison->drift = comparison->has_drift ? exp(judge.drift) : 1;
	comparison->knows_speed =
		comparison->has_drift || comparison->options.absolute || comparison->options.counts_work;
	measure_speeds(&judge);
	judge_total(&judge);
	vector_for_each(function, &comparison->functions)
		sizes += samples_of(function, judge.options->children);
	/* Callers in a chain rise and fall together, so they are fewer trials than they seem. */
	sizes = sqrt(sizes * samples_of(&comparison->all, false));
	vector_for_each(function, &comparison->functions)
		judge_function(&judge, function, samples_of(function, judge.options->children) / sizes);
	return NULL;
}
