/*
 * The verdicts of noise.h.
 *
 * - A function with nearly all the samples has no control, so its raw change is judged.
 * - Without repeated runs, a light function must change by MAX_EPISODE of the total if it is in the kernel or
 *   runs in only a part of the run, since a JIT's warm-up varies by that much. The kernel's interrupt and
 *   scheduling code and the spin loops of Go and the JVM follow the machine's load, and must change by
 *   MAX_LOAD.
 * - What slows everything alike shows only in the total, which between single runs may differ by
 *   MACHINE_SWING.
 */
#include "analysis/diff/noise.h"

#include <math.h>

#include "analysis/diff/controls.h"
#include "analysis/diff/variance.h"

/* These are parts of the whole cost. */
#define MAX_EPISODE 0.02 /* by which a burst of interrupts, or a wait for a compiler, varies */
#define MAX_LOAD 0.1 /* that other tasks put on this one */
#define LIGHT_FUNCTION 0.05 /* a heavier one is more than an episode */

/* Against a function's own runs, the scatter of the controls counts as this many. */
#define WEIGHT_OF_CONTROLS 2

/*
 * The variance of the difference of the sides' means, counting included, as the function's own runs show it.
 */
static struct variance variance_of_runs(const struct controls *controls, const struct compared *function,
					bool raw, double drift, double common)
{
	const uint32_t *runs = controls->options->runs;
	struct run_spread spread = { 0 };

	for (uint32_t run = 0; run < runs[0] + runs[1]; run++) {
		bool side = comparison_side(controls->options, run);
		double cost =
			controls->options->children ? function->runs[run].total : function->runs[run].self;

		run_spread_add(&spread, side,
			       cost / ((raw ? 1 : controls->speeds[run]) * (side ? drift : 1) * common));
	}
	return run_spread_variance(&spread);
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

static void give_verdict(const struct controls *controls, struct compared *function, double drift)
{
	const struct comparison_options *options = controls->options;

	function->before = compared_mean(controls->options, function, options->children, 0);
	function->after = compared_mean(controls->options, function, options->children, 1);
	function->drift = drift;
	function->change = function->after / drift - function->before;
	function->verdict = noise_verdict(options, function, controls->comparison->all.before);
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
static double longest_episode(const struct controls *controls, const struct compared *function, double common)
{
	const struct course *courses = compared_courses(function, controls->options->children);
	bool is_steady = course_is_steady(&courses[courses[1].sum > courses[0].sum]);

	if (controls->options->waits)
		return 0;
	if (follows_the_load(function))
		return MAX_LOAD;
	return common < LIGHT_FUNCTION * controls->comparison->all.before &&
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
	return variance_bound(chance, variation.known + of_drift,
			      (struct variance){ fmax(excess, pooled), freedom });
}

static void judge_function(const struct controls *controls, struct compared *function, double share)
{
	struct comparison *comparison = controls->comparison;
	bool drifts = controls_show_drift(controls, function);
	struct belief belief;
	double drift = controls_ask_others(controls, function, drifts, &belief),
	       chance = FALSE_ALARMS * share, common;
	double counting =
		controls_counting_variance(controls, function, controls->options->children, drift, &common);
	struct variation variation =
		controls_variation(controls, function, controls->options->children, counting);
	struct variance own = variance_of_runs(controls, function, !drifts, drift, common);

	variation.known = fmax(variation.known, drifts ? 0 : counting);
	function->noise = common * (own.freedom ? noise_of_runs(&belief, variation, own, chance)
						: belief_bound(&belief, variation, log(drift), chance));
	if (!own.freedom)
		function->noise = fmax(function->noise,
				       longest_episode(controls, function, common) * comparison->all.before);
	give_verdict(controls, function, drift);
	if (verdict_is_flagged(function->verdict) && !drifts && !own.freedom &&
	    comparison_has_drift(controls->options))
		comparison->lacks_reference = true;
}

static void judge_total(const struct controls *controls)
{
	struct compared *all = &controls->comparison->all;
	double common, counting = controls_counting_variance(controls, all, false, 1, &common);
	struct variance own = variance_of_runs(controls, all, true, 1, common);

	own.value = fmax(own.value - counting, 0);
	all->noise = common * variance_bound(FALSE_ALARMS / 2, counting, own);
	give_verdict(controls, all, 1);
	if (own.freedom || controls->options->absolute || controls->options->counts_work)
		return;
	all->noise = hypot(all->noise, MACHINE_SWING * fmin(all->before, all->after));
	give_verdict(controls, all, 1);
	if (all->verdict == VERDICT_NOISE)
		all->verdict = VERDICT_UNKNOWN;
}

struct error *noise_judge(struct comparison *comparison)
{
	struct controls controls;
	double sizes = 0;

	TRY(controls_find(&controls, comparison));
	comparison->has_drift = controls.count && controls_show_drift(&controls, NULL);
	comparison->drift = comparison->has_drift ? exp(controls.drift) : 1;
	comparison->knows_speed =
		comparison->has_drift || comparison->options.absolute || comparison->options.counts_work;
	judge_total(&controls);
	vector_for_each(function, &comparison->functions)
		sizes += compared_samples(function, controls.options->children);
	/* Callers in a chain rise and fall together, so they are fewer trials than they seem. */
	sizes = sqrt(sizes * compared_samples(&comparison->all, false));
	vector_for_each(function, &comparison->functions)
		judge_function(&controls, function,
			       compared_samples(function, controls.options->children) / sizes);
	return NULL;
}
