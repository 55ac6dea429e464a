#include "analysis/diff/course.h"

#include <math.h>

#include "base/sort.h"

struct placed_sample {
	uint64_t time, period;
	uint32_t thread, stack; /* the thread's first stack, and the sample's */
	uint32_t merged;
};

typedef VECTOR(struct placed_sample) placed_samples;

static void add_sample(struct course *course, double position, double period, uint32_t count)
{
	double first = cos(M_PI * position), earlier = 1, wave = first;

	for (int i = 0; i < COURSE_WAVES; i++) {
		double next = 2 * first * wave - earlier;

		/* So scaled, chance moves each wave as much as it does the sum. */
		course->waves[i] += M_SQRT2 * wave * period;
		earlier = wave;
		wave = next;
	}
	course->sum += period;
	course->squares += period * period / count;
	course->slices |= 1U << (int)fmin(position * COURSE_SLICES, COURSE_SLICES - 1);
}

void course_add(struct course *sum, const struct course *course)
{
	for (int i = 0; i < COURSE_WAVES; i++)
		sum->waves[i] += course->waves[i];
	sum->sum += course->sum;
	sum->squares += course->squares;
	sum->aside += course->aside;
	sum->slices |= course->slices;
}

bool course_is_steady(const struct course *course)
{
	return 4 * __builtin_popcount(course->slices) >= 3 * COURSE_SLICES;
}

static bool same_run(const struct listed_stack *a, const struct listed_stack *b)
{
	return a->entry->context->event == b->entry->context->event && a->recording == b->recording;
}

static bool same_thread(const struct listed_stack *a, const struct listed_stack *b)
{
	return same_run(a, b) && a->entry->context->pid == b->entry->context->pid &&
	       a->entry->context->tid == b->entry->context->tid;
}

/* For samples of one time. */
static int compare_samples(const void *left, const void *right)
{
	const struct placed_sample *a = left, *b = right;
	int order = COMPARE(a->thread, b->thread);

	order = order ? order : COMPARE(a->stack, b->stack);
	order = order ? order : COMPARE(a->period, b->period);
	return order ? order : COMPARE(a->merged, b->merged);
}

/* `threads` has for each stack the first of its thread, and `costs` has at that one the thread's cost. */
static void mark_aside(const struct stack_list *list, const uint32_t *threads, const double *costs,
		       struct course *courses)
{
	for (uint32_t first = 0, end = 0; first < list->stacks.count; first = end) {
		uint32_t busiest = first;

		for (; end < list->stacks.count &&
		       same_run(&list->stacks.items[first], &list->stacks.items[end]);
		     end++)
			busiest = costs[end] > costs[busiest] ? end : busiest;
		for (uint32_t stack = first; stack < end; stack++)
			courses[stack].aside = threads[stack] == busiest ? 0 : courses[stack].sum;
	}
}

/*
 * `costs` and `passed` are by thread. The merged samples of one slice are in no order, so they all stand at
 * its middle. Empties `samples`.
 */
static struct error *add_run(placed_samples *samples, const double *costs, double *passed,
			     struct course *courses)
{
	struct placed_sample *all = samples->items;

	TRY_ALLOC(vector_sort_by_key(samples));
	for (size_t first = 0, end = 0; first < samples->count; first = end) {
		while (end < samples->count && all[end].time == all[first].time)
			end++;
		if (end > first + 1)
			qsort(all + first, end - first, sizeof(*all), compare_samples);
	}
	for (size_t first = 0, end = 0; first < samples->count;) {
		uint32_t thread = all[first].thread;
		double cost = 0;

		do
			cost += (double)all[end++].period;
		while (end < samples->count && all[end].merged && all[end].time == all[first].time &&
		       all[end].thread == thread);
		for (; first < end; first++)
			add_sample(&courses[all[first].stack], (passed[thread] + cost / 2) / costs[thread],
				   (double)all[first].period, max_u64(all[first].merged, 1));
		passed[thread] += cost;
	}
	samples->count = 0;
	return NULL;
}

struct error *courses_trace(const struct stack_list *list, course_list *courses)
{
	CLEANUP(vector_cleanup) placed_samples samples = { 0 };
	CLEANUP(vector_cleanup) u32_vector threads = { 0 };
	CLEANUP(vector_cleanup) VECTOR(double) costs = { 0 };
	CLEANUP(vector_cleanup) VECTOR(double) passed = { 0 };
	size_t count = list->stacks.count;
	uint32_t run = 0;

	TRY_ALLOC(vector_resize(courses, count) && vector_resize(&threads, count) &&
		  vector_resize(&costs, count) && vector_resize(&passed, count));
	for (uint32_t i = 0; i < count; i++) {
		threads.items[i] = i && same_thread(&list->stacks.items[i - 1], &list->stacks.items[i])
					   ? threads.items[i - 1]
					   : i;
		costs.items[threads.items[i]] += (double)list->stacks.items[i].weight.period;
	}
	/* A sum lists the samples of one recording after another. */
	vector_for_each(sample, &list->profile->samples) {
		uint32_t stack = list->stack_numbers.items[sample->entry];

		if (stack == NO_ID || !sample->period)
			continue;
		if (list->stacks.items[stack].recording != run)
			TRY(add_run(&samples, costs.items, passed.items, courses->items));
		run = list->stacks.items[stack].recording;
		TRY_ALLOC(vector_push(&samples,
				      (struct placed_sample){ sample->time, sample->period,
							      threads.items[stack], stack, sample->merged }));
	}
	TRY(add_run(&samples, costs.items, passed.items, courses->items));
	mark_aside(list, threads.items, costs.items, courses->items);
	return NULL;
}
