#include "analysis/diff/bytes.h"

#include <math.h>

#include "analysis/diff/noise.h"
#include "analysis/diff/variance.h"
#include "base/sort.h"
#include "timeline/heap.h"

/* For a variance that is known rather than estimated. */
#define MUCH_FREEDOM 1e6

struct error *block_sizes_add(u64_vector *sizes, struct engine *engine, const struct profile *profile)
{
	const struct heap_index *blocks = &timeline_heap(engine_timeline(engine))->own;

	for (size_t i = 0; blocks->list.count && i < profile->samples.count; i++) {
		uint64_t time = profile->samples.items[i].time, size = 0;

		for (size_t at = vector_count_up_to(&blocks->list, time);
		     at-- && blocks->list.items[at].start == time;)
			size += blocks->list.items[at].size;
		TRY_ALLOC(vector_push(sizes, size));
	}
	return NULL;
}

void bytes_find_variances(const u64_vector *sizes, const struct stack_list *list, struct course *courses)
{
	const profile_samples *samples = &list->profile->samples;

	for (size_t i = 0; sizes->count == samples->count && i < samples->count; i++) {
		uint32_t stack = list->stack_numbers.items[samples->items[i].entry];
		uint64_t weight = samples->items[i].period;

		if (stack != NO_ID)
			courses[stack].squares -= (double)weight * (double)min_u64(sizes->items[i], weight);
	}
}

static void judge_row(const struct comparison *comparison, struct compared *row)
{
	const struct comparison_options *options = &comparison->options;
	const struct course *courses = options->children ? row->total_course : row->self_course;
	const uint32_t *runs = options->runs;
	struct run_spread spread = { 0 };
	double sampling = 0;

	for (int side = 0; side < 2; side++)
		sampling += fmax(courses[side].squares, 0) / runs[side] / runs[side];
	for (uint32_t run = 0; run < runs[0] + runs[1]; run++)
		run_spread_add(&spread, comparison_side(options, run),
			       options->children ? row->runs[run].total : row->runs[run].self);
	row->before = spread.means[0];
	row->after = spread.means[1];
	row->change = row->after - row->before;
	row->drift = 1;
	row->noise = fmax(variance_noise((struct variance){ sampling, MUCH_FREEDOM }),
			  variance_noise(run_spread_variance(&spread)));
	row->verdict = noise_verdict(options, row, comparison->all.before);
}

void bytes_judge(struct comparison *comparison)
{
	comparison->drift = 1;
	comparison->knows_speed = true;
	judge_row(comparison, &comparison->all);
	vector_for_each(row, &comparison->functions)
		judge_row(comparison, row);
}
