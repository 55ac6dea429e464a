#include "analysis/values/timing.h"

#include <math.h>

#include "analysis/values/values.h"
#include "arguments/scalars.h"
#include "base/sort.h"

enum {
	MAX_VALUES_COMPARED = 8 /* of each parameter */
};

/* The least gap between the two shares, and the G statistic that chance exceeds once in 10,000 times. */
static const double min_gap = 0.15, min_evidence = 15.1;

static double gap_of(const struct value_contrast *contrast)
{
	return (double)contrast->slow / (double)contrast->slow_total -
	       (double)contrast->rest / (double)contrast->rest_total;
}

static double entropy_term(uint64_t count)
{
	return count ? (double)count * log((double)count) : 0;
}

static bool is_telling(const struct value_contrast *contrast)
{
	uint64_t with = contrast->slow + contrast->rest, all = contrast->slow_total + contrast->rest_total;
	double cells = entropy_term(contrast->slow) + entropy_term(contrast->slow_total - contrast->slow) +
		       entropy_term(contrast->rest) + entropy_term(contrast->rest_total - contrast->rest);
	double margins = entropy_term(contrast->slow_total) + entropy_term(contrast->rest_total) +
			 entropy_term(with) + entropy_term(all - with);

	return contrast->slow > 1 && gap_of(contrast) >= min_gap &&
	       2 * (cells - margins + entropy_term(all)) >= min_evidence;
}

/* At most this many, since a full histogram forgets. */
static uint64_t count_in(const struct value_histogram *histogram, const struct value_count *value)
{
	uint64_t count = histogram->slack;

	vector_for_each(known, &histogram->values)
		if (known->datum.known == value->datum.known &&
		    !memcmp(known->datum.bytes, value->datum.bytes, DATUM_SIZE))
			count += known->count;
	return min_u64(count, histogram->total);
}

/* Tries each boundary between two buckets. */
static struct value_contrast best_range(struct value_contrast none, const struct value_spread *slow,
					const struct value_spread *rest)
{
	struct value_contrast best = none, below = none, above = none;

	below.is_upper_bound = true;
	for (size_t i = 0; i < VALUE_BUCKETS; i++) {
		above.slow = none.slow_total - below.slow;
		above.rest = none.rest_total - below.rest;
		below.slow += slow->buckets[i];
		below.rest += rest->buckets[i];
		value_bucket_range(i, &above.bound, &below.bound);
		if (slow->buckets[i] && gap_of(&above) > gap_of(&best))
			best = above;
		if (slow->buckets[i] && gap_of(&below) > gap_of(&best))
			best = below;
	}
	return best;
}

/* An allocator's habits can make one such go with anything. */
static bool is_bare_address(const struct value_parameter *parameter, const struct value_count *value)
{
	return value->target.region && !value->target.symbol && value_number(parameter->type, &value->datum);
}

static struct error *compare(struct value_timing *timing, const struct value_parameter *parameter,
			     const struct value_parameter *other)
{
	const struct value_histogram *slow = &parameter->histogram, *rest = &other->histogram;
	const struct value_contrast none = { parameter, .slow_total = slow->total,
					     .rest_total = rest->total };
	double explained = 0;

	if (!slow->total || !rest->total)
		return NULL;
	for (size_t i = 0; i < min_u64(slow->values.count, MAX_VALUES_COMPARED); i++) {
		struct value_contrast contrast = none;

		contrast.value = &slow->values.items[i];
		contrast.slow = contrast.value->count;
		contrast.rest = count_in(rest, contrast.value);
		if (!is_telling(&contrast) ||
		    (parameter->is_hidden && is_bare_address(parameter, contrast.value)))
			continue;
		explained += gap_of(&contrast);
		TRY_ALLOC(vector_push(&timing->contrasts, contrast));
	}
	if (!slow->spread || !rest->spread || parameter->type->kind != DATA_INTEGER)
		return NULL;

	struct value_contrast range = best_range(none, slow->spread, rest->spread);

	if (is_telling(&range) && gap_of(&range) >= explained + min_gap)
		TRY_ALLOC(vector_push(&timing->contrasts, range));
	return NULL;
}

/* An implied member is shown once it has told something. */
static struct error *compare_column(struct value_function *function, uint32_t index)
{
	struct value_timing *timing = &function->timing;
	struct value_parameter *slow = &function->parameters[index];
	const struct value_parameter *rest = &timing->rest->parameters[index];
	size_t known = timing->contrasts.count;

	TRY(value_most_telling(slow) == slow ? compare(timing, slow, rest)
					     : compare(timing, slow->contents, rest->contents));
	if (timing->contrasts.count == known)
		return NULL;
	slow->is_hidden = false;
	vector_for_each(call, &timing->slowest)
		call->values->parameters[index].is_hidden = false;
	vector_for_each(caller, &function->callers)
		(*caller)->parameters[index].is_hidden = false;
	return NULL;
}

static int by_gap(const void *left, const void *right)
{
	const struct value_contrast *a = left, *b = right;

	return COMPARE(gap_of(b), gap_of(a)) ?: COMPARE(a->parameter, b->parameter) ?: COMPARE(a->value, b->value);
}

static int by_duration(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return COMPARE(b->call->duration, a->call->duration) ?: COMPARE(a->call, b->call);
}

struct error *value_timing_finish(struct value_function *function, size_t max_listed)
{
	struct value_timing *timing = &function->timing;
	const struct value_function *rest = timing->rest;

	TRY_ALLOC(vector_sort_by_key(&timing->durations));
	vector_sort(&timing->slowest, by_duration);
	for (; timing->slowest.count > max_listed; timing->slowest.count--)
		vector_free(&vector_last(&timing->slowest)->stack);
	for (uint32_t i = 0; rest && i < value_column_count(function); i++)
		TRY(compare_column(function, i));
	vector_sort(&timing->contrasts, by_gap);
	return NULL;
}

struct duration_bucket value_timing_bucket(const struct value_timing *timing, size_t *index)
{
	uint64_t first = timing->durations.items[*index];
	struct duration_bucket bucket = { 0 };

	value_bucket_range(ZERO_BUCKET + (first ? 64 - __builtin_clzll(first) : 0), &bucket.low,
			   &bucket.high);
	bucket.count = vector_count_up_to(&timing->durations, bucket.high) - *index;
	*index += bucket.count;
	return bucket;
}

void value_timing_free(struct value_timing *timing)
{
	vector_for_each(call, &timing->slowest)
		vector_free(&call->stack);
	vector_for_each(share, &timing->shares)
		vector_free(&share->stack);
	vector_free(&timing->durations);
	vector_free(&timing->contrasts);
	vector_free(&timing->slowest);
	vector_free(&timing->shares);
}
