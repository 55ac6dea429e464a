#include "analysis/diff/noise.h"

#include <math.h>

/* The chance that anything at all is flagged in vain. Each function gets a part of it by its share of the
 * cost. */
#define FALSE_ALARMS 0.01

/* These are relative standard deviations. */
#define ROUGHEST_CONTROL 0.2 /* of counting, for a function to be a control */
#define EQUAL_VOTES 0.05 /* controls that are counted more finely than this have about the same say */
#define ROUGHEST_REFERENCE 0.06 /* of all other controls together, for them to show the drift */
#define MOST_UNEVENNESS 0.05 /* with which a change in the machine's speed is taken to hit functions */

/* Where the square of a standard normal variable is cut off, and its mean then. */
#define CLIPPED_SQUARE 2.25
#define MEAN_CLIPPED_SQUARE 0.7785

/* The part of all samples that the other heavy controls must have, to show the drift. */
#define LEAST_REFERENCE 0.05

enum {
	MOST_CONTROLS = 50,
	/* A control is light if the second heaviest has this many times its samples. */
	LIGHTNESS = 20,
	FEW_CONTROLS = 5,
	/* Scatter has heavier tails than a normal distribution, however many controls measure it. */
	MOST_FREEDOM = 6,
	FREEDOM_OF_A_LIMIT = 100,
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
	double variance; /* of that, from counting */
};

struct judge {
	struct comparison *comparison;
	const struct comparison_options *options;
	/* The heavy ones come first. The rest are often overheads that follow the machine's load, so they
	 * show only how other light functions scatter. */
	struct control controls[MOST_CONTROLS];
	size_t count, heavy_count;
	double least_heavy; /* in samples */
	double anchor; /* the ratio of the control in the middle */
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

/* Of both sides, so that it says nothing about the change. */
static double samples_of(const struct compared *function, bool total)
{
	const struct weight *weights = total ? function->total : function->self;

	return (double)(weights[0].samples + weights[1].samples);
}

static double mean_cost(const struct judge *judge, const struct compared *function, bool total, int side)
{
	return (double)(total ? function->total : function->self)[side].period / judge->options->runs[side];
}

/* Returns the relative variance of counting if nothing changed, and sets `*common` to the cost in that case.
 */
static double counting_variance(const struct judge *judge, const struct compared *function, bool total,
				double drift, double *common)
{
	const struct weight *all = judge->comparison->all.self;
	double units[2], squares = 0, even_squares = 0;

	for (int side = 0; side < 2; side++) {
		double period = (double)all[side].period / (double)all[side].samples;

		units[side] = period / judge->options->runs[side] / (side ? drift : 1);
		squares += total ? function->squares[side].total : function->squares[side].self;
		even_squares += period * mean_cost(judge, function, total, side) * judge->options->runs[side];
	}
	*common = (mean_cost(judge, function, total, 0) * units[1] +
		   mean_cost(judge, function, total, 1) / drift * units[0]) /
		  (units[0] + units[1]);
	return squares / even_squares * (units[0] + units[1]) / *common;
}

static int compare_variances(const void *left, const void *right)
{
	const struct control *a = left, *b = right;

	return a->variance != b->variance ? COMPARE(a->variance, b->variance)
					  : strcmp(a->function->name, b->function->name);
}

static int compare_ratios(const void *left, const void *right)
{
	const struct control *a = left, *b = right;

	return a->ratio != b->ratio ? COMPARE(a->ratio, b->ratio) : compare_variances(a, b);
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static double vote(const struct control *control)
{
	return 1 / (control->variance + square(EQUAL_VOTES));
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
static struct error *choose_controls(struct judge *judge)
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

		if (control.variance <= square(ROUGHEST_CONTROL))
			TRY_ALLOC(vector_push(&fit, control));
	}
	vector_sort(&fit, compare_variances);
	judge->least_heavy = fit.count > 1 ? samples_of(fit.items[1].function, false) / LIGHTNESS : 0;
	for (; judge->count < min_u64(fit.count, MOST_CONTROLS); judge->count++) {
		judge->controls[judge->count] = fit.items[judge->count];
		if (samples_of(fit.items[judge->count].function, false) >= judge->least_heavy)
			judge->heavy_count = judge->count + 1;
	}
	judge->anchor = middle_ratio(judge->controls, judge->heavy_count);
	return NULL;
}

static void measure_speeds(struct judge *judge)
{
	const uint32_t *runs = judge->options->runs;

	for (uint32_t run = 0; run < runs[0] + runs[1]; run++) {
		struct control controls[MOST_CONTROLS];
		size_t count = 0;

		for (const struct control *control = judge->controls;
		     control < judge->controls + judge->heavy_count; control++) {
			double part = control->function->runs[run].self /
				      mean_cost(judge, control->function, false, run >= runs[0]);

			if (part > 0)
				controls[count++] =
					(struct control){ control->function, log(part), control->variance };
		}
		judge->speeds[run] = exp(middle_ratio(controls, count));
	}
}

/*
 * The variance that, added to counting, explains how far many controls stray: Huber's estimate of scale.
 * Finely counted controls have the most say, and clipping keeps those that really changed from hiding each
 * other.
 */
static struct variance scatter_of_many(const struct judge *judge, const struct control *const *controls,
				       size_t count)
{
	double low = 0, high = 1;

	for (int step = 0; step < 16; step++) {
		double middle = (low + high) / 2, surplus = 0;

		for (size_t i = 0; i < count; i++) {
			double stray = square(controls[i]->ratio - judge->anchor) /
				       (controls[i]->variance + square(middle));

			surplus += square(vote(controls[i])) *
				   (fmin(stray, CLIPPED_SQUARE) - MEAN_CLIPPED_SQUARE);
		}
		*(surplus > 0 ? &low : &high) = middle;
	}
	return (struct variance){ square(low), MOST_FREEDOM };
}

/*
 * With few it is read from their median. But a busy neighbour slows some loops and spares others: where there
 * is drift, even one that clearly strays counts, up to a limit.
 */
static struct variance scatter_of_few(const struct judge *judge, const struct control *const *controls,
				      size_t count)
{
	size_t rank = (count - 1) / 2;
	double usual = normal_bound(1 - (double)(rank + 1) / (double)(count + 1));
	double excesses[FEW_CONTROLS], widest = 0;

	for (size_t i = 0; i < count; i++) {
		double stray = square(controls[i]->ratio - judge->anchor);

		excesses[i] = stray / square(usual) - controls[i]->variance;
		if (stray > square(3) * controls[i]->variance)
			widest = fmax(widest, stray);
	}
	qsort(excesses, count, sizeof(*excesses), compare_numbers);

	double median = fmax(excesses[rank], 0);
	double uneven = fmin(widest, square(fmin(2 * fabs(judge->anchor), MOST_UNEVENNESS)));

	return uneven > median ? (struct variance){ uneven, FREEDOM_OF_A_LIMIT }
			       : (struct variance){ median, (double)count };
}

/* What the other controls, or those of one kind, show beyond counting. */
static struct variance scatter_of_controls(const struct judge *judge, const struct compared *function,
					   bool same_kind)
{
	const struct control *others[MOST_CONTROLS];
	bool is_light = same_kind && samples_of(function, judge->options->children) < judge->least_heavy;
	const struct control *end = judge->controls + (is_light ? judge->count : judge->heavy_count);
	size_t count = 0;

	for (const struct control *control = judge->controls; control < end; control++)
		if (control->function != function &&
		    (!same_kind || control->function->kind == function->kind))
			others[count++] = control;
	if (count < 2)
		return (struct variance){ 0, 1 };
	return count < FEW_CONTROLS ? scatter_of_few(judge, others, count)
				    : scatter_of_many(judge, others, count);
}

/* The variance of the difference of the sides' means, counting included, as the function's own runs show it.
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

/*
 * The drift is the mean of the controls that agree with the anchor. Returns the variance with which the
 * others know it: 0 if they are too few, or too rough, to tell. With no `function` it is that of the whole,
 * once all are judged.
 */
static double estimate_drift(const struct judge *judge, const struct compared *function, double scatter,
			     double *drift)
{
	double sum = 0, agreeing = 0, others = 0, agreeing_others = 0, samples = 0, heaviest = 0;

	for (const struct control *control = judge->controls; control < judge->controls + judge->heavy_count;
	     control++) {
		double precision = 1 / (control->variance + scatter);
		bool agrees = square(control->ratio - judge->anchor) * precision <= square(2) &&
			      (function || !verdict_is_flagged(control->function->verdict));

		others += control->function != function ? 1 / control->variance : 0;
		samples += control->function != function ? samples_of(control->function, false) : 0;
		heaviest = fmax(heaviest, samples_of(control->function, false));
		agreeing += agrees ? precision : 0;
		if (agrees && control->function != function) {
			sum += control->ratio * precision;
			agreeing_others += precision;
		}
	}
	/* A function that has nearly all the samples is no reference for its callers. */
	if (judge->options->children && (!function || samples_of(function, false) < heaviest))
		samples -= heaviest;
	*drift = 1;
	if (!comparison_has_drift(judge->options) || others * square(ROUGHEST_REFERENCE) < 1 ||
	    samples < LEAST_REFERENCE * samples_of(&judge->comparison->all, false))
		return 0;

	/* Where nothing agrees with the anchor, it is its own reference. */
	*drift = exp(agreeing_others > 0 ? sum / agreeing_others : judge->anchor);
	return 1 / (agreeing_others > 0 ? agreeing_others : agreeing);
}

static void give_verdict(const struct judge *judge, struct compared *function, double drift)
{
	const struct comparison_options *options = judge->options;

	function->before = mean_cost(judge, function, options->children, 0);
	function->after = mean_cost(judge, function, options->children, 1);
	function->change = function->after / drift - function->before;

	double size = fabs(function->change);

	if (size <= function->noise)
		function->verdict = VERDICT_NOISE;
	else if (size < options->threshold * function->before ||
		 size < options->least_share * judge->comparison->all.before)
		function->verdict = VERDICT_SMALL;
	else
		function->verdict = function->change > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
}

static struct variance scatter_for(const struct judge *judge, const struct compared *function)
{
	struct variance all = scatter_of_controls(judge, function, false),
			kind = scatter_of_controls(judge, function, true);

	return kind.value > all.value ? kind : all;
}

static void judge_function(const struct judge *judge, struct compared *function, double share)
{
	struct variance scatter = scatter_for(judge, function);
	double drift, common;
	double reference = estimate_drift(judge, function, scatter.value, &drift);
	double counting = counting_variance(judge, function, judge->options->children, drift, &common);
	struct variance own = variance_of_runs(judge, function, reference <= 0, drift, common);

	if (own.freedom) {
		double freedom = own.freedom + WEIGHT_OF_CONTROLS, excess = fmax(own.value - counting, 0);

		scatter = (struct variance){
			fmax(excess, (own.freedom * excess + WEIGHT_OF_CONTROLS * scatter.value) / freedom),
			freedom
		};
	}
	function->noise = common * bound(FALSE_ALARMS * share, counting + reference, scatter);
	give_verdict(judge, function, drift);
	if (verdict_is_flagged(function->verdict) && reference <= 0 && !own.freedom &&
	    comparison_has_drift(judge->options))
		judge->comparison->lacks_reference = true;
}

static void judge_total(const struct judge *judge)
{
	struct compared *all = &judge->comparison->all;
	double common, counting = counting_variance(judge, all, false, 1, &common);
	struct variance own = variance_of_runs(judge, all, true, 1, common);

	own.value = fmax(own.value - counting, 0);
	all->noise = common * bound(FALSE_ALARMS / 2, counting, own);
	give_verdict(judge, all, 1);
	if (!own.freedom && !judge->options->absolute)
		all->verdict = VERDICT_UNKNOWN;
}

struct error *noise_judge(struct comparison *comparison)
{
	const uint32_t *runs = comparison->options.runs;
	struct judge judge = { comparison, &comparison->options,
			       .speeds = arena_zero(&comparison->arena, runs[0] + runs[1], sizeof(double)) };
	double sizes = 0;

	TRY_ALLOC(judge.speeds);
	TRY(choose_controls(&judge));
	measure_speeds(&judge);
	judge_total(&judge);
	vector_for_each(function, &comparison->functions)
		sizes += samples_of(function, judge.options->children);
	vector_for_each(function, &comparison->functions)
		judge_function(&judge, function, samples_of(function, judge.options->children) / sizes);
	estimate_drift(&judge, NULL, scatter_of_controls(&judge, NULL, false).value, &comparison->drift);
	return NULL;
}
