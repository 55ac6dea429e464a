#include "analysis/stacks/time_series.h"

#include "base/prefetch.h"

enum {
	FETCH_AHEAD = 8
};

/*
 * The first of these is taken under which the series have no more than `max_cells` beyond one each. So the
 * size follows the number of stacks, and not the length of the recording.
 */
static const struct resolution {
	uint32_t max_slots;
	size_t max_cells;
} resolutions[] = { { 20000, 1000000 }, { 2000, 3000000 }, { 500, SIZE_MAX } };

/* Has no padding, so that it can be interned. */
struct series_key {
	uint32_t event, host;
	int32_t pid, tid;
	uint32_t stack;
};

static int compare_series(const void *left, const void *right)
{
	const struct series *a = left, *b = right;
	int order = COMPARE(a->event, b->event);

	order = order ? order : COMPARE(a->host, b->host);
	order = order ? order : COMPARE(a->pid, b->pid);
	order = order ? order : COMPARE(a->tid, b->tid);
	return order ? order : COMPARE(a->stack, b->stack);
}

/* Gives each series room for a cell a sample, and leaves each entry's series in `numbers`. */
static struct error *find_series(struct time_series *result, const struct profile *profile,
				 const uint32_t *stacks, uint32_t *numbers)
{
	CLEANUP(interner_free) struct interner keys = { 0 };
	size_t samples = 0;

	for (uint32_t i = 0; i < profile->entries.count; i++) {
		const struct profile_context *context = profile->entries.items[i].context;
		struct series_key key = { context->event, context->host, context->pid, context->tid,
					  stacks[i] };

		numbers[i] = NO_ID;
		if (stacks[i] == NO_ID)
			continue;
		numbers[i] = interner_add(&keys, &key, sizeof(key));
		TRY_ALLOC(numbers[i] != NO_ID);
		if (numbers[i] == result->series.count)
			TRY_ALLOC(vector_push(&result->series, (struct series){ key.event, key.host, key.pid,
										key.tid, key.stack }));
		weight_add(&result->series.items[numbers[i]].weight, profile->entries.items[i].weight);
	}
	vector_for_each(series, &result->series) {
		series->first_cell = samples;
		samples += series->weight.samples;
	}
	TRY_ALLOC(vector_reserve(&result->cells, samples));
	result->cells.count = samples;
	return NULL;
}

/* A slot lasts 1, 2 or 5 times a power of ten. Samples that have no time go into the first. */
static void cut_time(struct time_series *result, struct span time, uint64_t max)
{
	result->slot_length = 1;
	result->start = time.first;
	result->duration = time.last - time.first;
	for (unsigned i = 0; result->duration / result->slot_length >= max; i++)
		result->slot_length = i % 3 == 1 ? result->slot_length / 2 * 5 : result->slot_length * 2;
	result->slot_count = result->duration / result->slot_length + 1;
}

static uint32_t slot_of(const struct time_series *result, const struct profile_sample *sample)
{
	return sample->time ? (sample->time - result->start) / result->slot_length : 0;
}

static void add_sample(struct time_series *result, struct series *series, uint32_t slot, uint64_t period,
		       const struct sample_window *window)
{
	struct time_cell *cells = result->cells.items + series->first_cell;

	if (!series->cell_count || cells[series->cell_count - 1].slot != slot)
		cells[series->cell_count++] = (struct time_cell){ slot };
	cells[series->cell_count - 1].samples++;
	cells[series->cell_count - 1].period += period;
	if (!window)
		return;

	struct sample_window *sum = &result->windows.items[series->first_cell + series->cell_count - 1];

	if (cells[series->cell_count - 1].samples == 1)
		*sum = *window;
	else
		*sum = (struct sample_window){ min_u64(sum->start, window->start),
					       sum->on_path + window->on_path };
}

/* A sample's cell is three steps away, and each is asked for some samples ahead. */
static inline void fetch_cells(const struct time_series *result, const struct profile_sample *samples,
			       const uint32_t *numbers, const uint32_t *order)
{
	const struct series *near = &result->series.items[numbers[samples[order[FETCH_AHEAD]].entry]];

	prefetch(&numbers[samples[order[3L * FETCH_AHEAD]].entry]);
	prefetch(&result->series.items[numbers[samples[order[2L * FETCH_AHEAD]].entry]].cell_count);
	prefetch(&result->cells.items[near->first_cell + near->cell_count]);
}

/* A counting sort brings the samples into the order of their slots. */
static struct error *fill_cells(struct time_series *result, const struct profile *profile,
				const uint32_t *numbers, const struct sample_window *windows)
{
	CLEANUP(vector_cleanup) u32_vector places = { 0 };
	CLEANUP(vector_cleanup) u32_vector order = { 0 };

	TRY_ALLOC(vector_resize(&places, result->slot_count + 1) &&
		  vector_resize(&order, result->cells.count) &&
		  (!windows || vector_resize(&result->windows, result->cells.count)));
	vector_for_each(series, &result->series)
		series->cell_count = 0;
	vector_for_each(sample, &profile->samples)
		if (numbers[sample->entry] != NO_ID)
			places.items[slot_of(result, sample) + 1]++;
	for (uint32_t slot = 1; slot < result->slot_count; slot++)
		places.items[slot] += places.items[slot - 1];
	vector_for_each(sample, &profile->samples)
		if (numbers[sample->entry] != NO_ID)
			order.items[places.items[slot_of(result, sample)]++] =
				sample - profile->samples.items;
	for (uint32_t slot = 0, at = 0; slot < result->slot_count; slot++)
		for (; at < places.items[slot]; at++) {
			const struct profile_sample *sample = &profile->samples.items[order.items[at]];

			if (at + 3 * FETCH_AHEAD < places.items[result->slot_count - 1])
				fetch_cells(result, profile->samples.items, numbers, order.items + at);
			add_sample(result, &result->series.items[numbers[sample->entry]], slot,
				   sample->period, windows ? &windows[order.items[at]] : NULL);
		}
	return NULL;
}

struct error *time_series_build(struct time_series *result, const struct profile *profile,
				const uint32_t *stacks, const struct sample_window *windows)
{
	CLEANUP(vector_cleanup) u32_vector numbers = { 0 };

	result->slot_length = result->slot_count = 1;
	if (profile->samples.count >= UINT32_MAX)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "%zu samples are too many for a timeline",
						 profile->samples.count),
				       "choose a part of them with --time");
	if (!profile->entries.count)
		return NULL;
	TRY_ALLOC(vector_resize(&numbers, profile->entries.count));
	TRY(find_series(result, profile, stacks, numbers.items));
	if (!result->series.count)
		return NULL;

	struct span time = profile_time_span(profile, numbers.items);

	for (size_t i = 0; windows && i < profile->samples.count; i++)
		if (profile->samples.items[i].time && numbers.items[profile->samples.items[i].entry] != NO_ID)
			time.first = min_u64(time.first, windows[i].start);
	if (result->least.last)
		time = (struct span){ min_u64(time.first, result->least.first),
				      max_u64(time.last, result->least.last) };
	for (const struct resolution *resolution = resolutions;; resolution++) {
		cut_time(result, time, resolution->max_slots);
		TRY(fill_cells(result, profile, numbers.items, windows));
		if (time_series_cell_count(result) - result->series.count <= resolution->max_cells)
			break;
	}
	vector_sort(&result->series, compare_series);
	return NULL;
}

size_t time_series_cell_count(const struct time_series *result)
{
	size_t count = 0;

	vector_for_each(series, &result->series)
		count += series->cell_count;
	return count;
}

void time_series_free(struct time_series *result)
{
	vector_free(&result->series);
	vector_free(&result->cells);
	vector_free(&result->windows);
}
