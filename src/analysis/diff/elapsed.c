#include "analysis/diff/elapsed.h"

#include <math.h>

#include "analysis/diff/noise.h"
#include "analysis/diff/variance.h"

/* Any measured time varies by this part of itself, and one wait for a device by this part of the total. */
#define JITTER 0.02

static double mean_part(const struct comparison *comparison, const struct compared *row, enum time_part part,
			int side)
{
	const uint32_t *runs = comparison->options.runs;
	double sum = 0;

	for (uint32_t run = 0; run < runs[side]; run++)
		sum += row->runs[side * runs[0] + run].parts[part];
	return sum / runs[side];
}

static double part_change(const struct comparison *comparison, const struct compared *row,
			  enum time_part part)
{
	return mean_part(comparison, row, part, 1) - mean_part(comparison, row, part, 0);
}

static double least_part(const struct comparison *comparison, const struct compared *row, enum time_part part)
{
	return fmin(mean_part(comparison, row, part, 0), mean_part(comparison, row, part, 1));
}

double elapsed_time_in(const struct comparison *comparison, const struct compared *row,
		       enum thread_state state, int side)
{
	return mean_part(comparison, row, time_part_in(state), side) +
	       (state == THREAD_BLOCKED ? mean_part(comparison, row, PART_SLEEPING, side) : 0);
}

enum thread_state elapsed_main_state(const struct comparison *comparison, const struct compared *row)
{
	enum thread_state main = THREAD_RUNNING;
	double most = -INFINITY;

	for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
		double before = elapsed_time_in(comparison, row, state, 0);
		double after = elapsed_time_in(comparison, row, state, 1);
		double change = row->change < 0 ? before - after : after - before;

		if (before + after > 0 && change > most) {
			most = change;
			main = state;
		}
	}
	return main;
}

bool elapsed_may_follow_load(const struct comparison *comparison, const struct compared *row)
{
	return part_change(comparison, row, PART_BLOCKED) >
	       part_change(comparison, row, PART_RUNNING) + part_change(comparison, row, PART_SLEEPING);
}

/* Whether nothing shows how the machine varies. */
static bool is_blind(const struct comparison_options *options)
{
	return options->runs[0] + options->runs[1] == 2 && !options->absolute;
}

static double toward(double direction, double change)
{
	return fmax(direction < 0 ? -change : change, 0);
}

double elapsed_load(const struct comparison *comparison)
{
	const struct compared *elapsed = &comparison->elapsed;
	const struct wall_run *runs = comparison->options.wall_runs;
	double load = least_part(comparison, elapsed, PART_RUNNABLE) +
		      toward(elapsed->change, part_change(comparison, elapsed, PART_RUNNABLE));

	if (!is_blind(&comparison->options))
		return 0;
	if (runs[0].has_wakers && runs[1].has_wakers)
		return load;
	/* The path may have waited for other threads, and those for a CPU. */
	return fmin(load + toward(elapsed->change, part_change(comparison, elapsed, PART_BLOCKED)),
		    fmax(load,
			 toward(elapsed->change, part_change(comparison, &comparison->all, PART_RUNNABLE))));
}

static double time_from(const struct run_cost *run, enum time_part first)
{
	double sum = 0;

	for (enum time_part part = first; part < PART_COUNT; part++)
		sum += run->parts[part];
	return sum;
}

/* Adds the parts from `first` on to the row, with the noise that its runs show. */
static void add_measured_time(const struct comparison *comparison, struct compared *row, enum time_part first)
{
	const uint32_t *runs = comparison->options.runs;
	struct run_spread spread = { 0 };
	const double *means = spread.means;

	for (uint32_t run = 0; run < runs[0] + runs[1]; run++)
		run_spread_add(&spread, comparison_side(&comparison->options, run),
			       time_from(&row->runs[run], first));
	row->before += means[0];
	row->after += means[1];
	row->change += means[1] - means[0];
	row->noise = hypot(row->noise, JITTER * fmin(means[0], means[1]));
	row->noise = hypot(row->noise, variance_noise(run_spread_variance(&spread)));
}

/* How much of the row's change need not be the program's. Lost records could have hidden any function. */
static double foreign_change(const struct comparison *comparison, const struct compared *row)
{
	const struct compared *all = &comparison->all;
	double load = is_blind(&comparison->options)
			      ? toward(row->change, part_change(comparison, row, PART_RUNNABLE))
			      : 0;
	double hidden = row == all ? 0
				   : toward(-row->change, part_change(comparison, all, PART_UNKNOWN)) *
					     fmax(row->before, row->after) / all->before;

	if (row == &comparison->elapsed)
		return elapsed_load(comparison);
	return load + hidden + toward(row->change, part_change(comparison, row, PART_UNKNOWN));
}

static void judge_row(const struct comparison *comparison, struct compared *row, bool has_sampled_time)
{
	const struct comparison_options *options = &comparison->options;
	bool is_elapsed = row == &comparison->elapsed;

	add_measured_time(comparison, row, has_sampled_time ? PART_RUNNABLE : PART_RUNNING);
	if (is_blind(options)) {
		double unsteady = least_part(comparison, row, PART_BLOCKED) +
				  (has_sampled_time ? 0 : least_part(comparison, row, PART_RUNNING));
		double episode = fmin(toward(row->change, part_change(comparison, row, PART_BLOCKED)),
				      JITTER * comparison->all.before);

		row->noise = hypot(row->noise, fmax(MACHINE_SWING * unsteady, is_elapsed ? 0 : episode));
	}

	double foreign = foreign_change(comparison, row);
	struct compared own = *row;

	own.change = copysign(fmax(fabs(row->change) - foreign, 0), row->change);
	row->verdict = noise_verdict(options, &own, is_elapsed ? row->before : comparison->all.before);
	row->noise += foreign;
	for (int side = 0; side < 2; side++) {
		weight_add(&row->total[side], row->waits[side]);
		if (!options->children || row == &comparison->all)
			weight_add(&row->self[side], row->waits[side]);
	}
}

static bool has_run(const struct comparison *comparison, const struct compared *row)
{
	return mean_part(comparison, row, PART_RUNNING, 0) + mean_part(comparison, row, PART_RUNNING, 1) > 0;
}

/* Returns how many of the rows have running time, and puts those first. */
static size_t split_rows(struct comparison *comparison)
{
	size_t count = 0;

	vector_for_each(row, &comparison->functions) {
		struct compared moved = *row;

		if (!has_run(comparison, row))
			continue;
		*row = comparison->functions.items[count];
		comparison->functions.items[count++] = moved;
	}
	return count;
}

struct error *elapsed_judge(struct comparison *comparison)
{
	const struct comparison_options *options = &comparison->options;
	bool both_ran = least_part(comparison, &comparison->all, PART_RUNNING) > 0;
	size_t count = comparison->functions.count, sampled = both_ran ? split_rows(comparison) : 0;

	comparison->drift = 1;
	for (uint32_t run = 0; run < options->runs[0] + options->runs[1]; run++) {
		bool side = comparison_side(options, run);

		memcpy(comparison->elapsed.runs[run].parts, options->wall_runs[run].path,
		       sizeof(options->wall_runs->path));
		comparison->idle[side] += options->wall_runs[run].idle / options->runs[side];
		comparison->has_fixed_length |= !options->wall_runs[run].has_ended;
	}
	comparison->functions.count = sampled;
	TRY(both_ran ? noise_judge(comparison) : NULL);
	comparison->functions.count = count;
	judge_row(comparison, &comparison->all, both_ran);
	judge_row(comparison, &comparison->elapsed, false);

	bool flags_running = false;

	for (size_t i = 0; i < count; i++) {
		struct compared *row = &comparison->functions.items[i];

		judge_row(comparison, row, i < sampled);
		flags_running |= verdict_is_flagged(row->verdict) &&
				 elapsed_main_state(comparison, row) == THREAD_RUNNING;
	}
	comparison->lacks_reference &= flags_running;
	return NULL;
}
