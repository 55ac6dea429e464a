#include "analysis/values/histogram.h"

#include "analysis/values/text.h"
#include "base/sort.h"

enum {
	SUBSET_SIZE = 2048,
	ALWAYS_LISTED = 16
};

struct ranked {
	uint64_t rank, count;
};

static bool has_spread(const struct data_type *type)
{
	return (type->kind == DATA_INTEGER || type->kind == DATA_CHAR) && type->size <= 8;
}

/* Orders signed and unsigned numbers alike, and is its own inverse. */
static uint64_t rank_of(const struct data_type *type, uint64_t number)
{
	return number ^ (uint64_t)type->is_signed << 63;
}

static uint64_t hash_of(const struct datum *datum)
{
	return hash_bytes(datum, sizeof(*datum));
}

static int compare_texts(struct value_text a, struct value_text b)
{
	return memcmp(a.bytes, b.bytes, min_u64(a.size, b.size)) ?: COMPARE(a.size, b.size) ?: COMPARE(a.is_cut, b.is_cut);
}

static int by_count(const void *left, const void *right)
{
	const struct value_count *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	if (a->text.bytes)
		return compare_texts(a->text, b->text);
	for (size_t i = DATUM_SIZE; i--;)
		if (a->datum.bytes[i] != b->datum.bytes[i])
			return COMPARE(a->datum.bytes[i], b->datum.bytes[i]);
	return COMPARE(a->datum.known, b->datum.known)
		       ?: strcmp(a->target.region ?: "", b->target.region ?: "");
}

static void spread_add(struct value_histogram *histogram, const struct data_type *type, uint64_t number,
		       uint64_t count)
{
	struct value_spread *spread = histogram->spread;
	bool is_negative = type->is_signed && (int64_t)number < 0;
	int bits = number ? 64 - __builtin_clzll(is_negative ? -number : number) : 0;

	spread->buckets[ZERO_BUCKET + (is_negative ? -bits : bits)] += count;
	if (rank_of(type, number) < rank_of(type, spread->min))
		spread->min = number;
	if (rank_of(type, number) > rank_of(type, spread->max))
		spread->max = number;
}

/* While the table still holds every value. Its exact median stands in the middle of the even subset. */
static struct error *start_spread(struct value_histogram *histogram, const struct data_type *type,
				  bool with_subset)
{
	CLEANUP(vector_cleanup) VECTOR(struct ranked) ranks = { 0 };
	uint64_t passed = 0, size = with_subset ? min_u64(histogram->total, SUBSET_SIZE) : 0;

	histogram->spread = calloc(1, sizeof(*histogram->spread));
	TRY_ALLOC(histogram->spread && vector_reserve(&histogram->subset, size ? SUBSET_SIZE : 0));
	*histogram->spread = (struct value_spread){ rank_of(type, UINT64_MAX), 0, rank_of(type, 0) };
	vector_for_each(value, &histogram->values) {
		uint64_t number = value_number(type, &value->datum);

		spread_add(histogram, type, number, value->count);
		TRY_ALLOC(vector_push(&ranks, (struct ranked){ rank_of(type, number), value->count }));
	}
	TRY_ALLOC(vector_sort_by_key(&ranks));
	vector_for_each(ranked, &ranks) {
		if (passed <= (histogram->total - 1) / 2)
			histogram->spread->median = rank_of(type, ranked->rank);
		passed += ranked->count;
		while (histogram->subset.count < size &&
		       histogram->subset.count * histogram->total < passed * size)
			histogram->subset.items[histogram->subset.count++] = ranked->rank;
	}
	return NULL;
}

static void keep_first(struct value_histogram *histogram, size_t count)
{
	for (; histogram->values.count > count; histogram->values.count--) {
		histogram->other += vector_last(&histogram->values)->count;
		free((void *)vector_last(&histogram->values)->text.bytes);
	}
}

static struct error *drop_rarer_half(struct value_histogram *histogram, const struct data_type *type)
{
	size_t kept = histogram->values.count / 2;

	if (has_spread(type) && !histogram->spread)
		TRY(start_spread(histogram, type, true));
	vector_sort(&histogram->values, by_count);
	histogram->slack += histogram->values.items[kept].count;
	keep_first(histogram, kept);
	id_table_free(&histogram->index);
	for (size_t i = 0; i < kept; i++)
		TRY_ALLOC(id_table_insert(&histogram->index, hash_of(&histogram->values.items[i].datum), i));
	return NULL;
}

static void add_to_subset(struct value_histogram *histogram, uint64_t rank)
{
	uint64_t place = hash_u64(hash_u64(histogram->total)) % (histogram->total + 1);

	if (histogram->subset.count < SUBSET_SIZE)
		histogram->subset.items[histogram->subset.count++] = rank;
	else if (place < SUBSET_SIZE)
		histogram->subset.items[place] = rank;
}

static struct value_count *find(const struct value_histogram *histogram, const struct datum *datum,
				const char *region)
{
	id_table_for_each_match(probe, &histogram->index, hash_of(datum)) {
		struct value_count *value = &histogram->values.items[probe.id];

		if (!memcmp(&value->datum, datum, sizeof(*datum)) && value->target.region == region)
			return value;
	}
	return NULL;
}

struct error *value_histogram_add(struct value_histogram *histogram, const struct data_type *type,
				  const struct datum *datum, struct value_target target, size_t limit)
{
	struct value_count *value = find(histogram, datum, target.region);

	if (!value && histogram->values.count >= limit)
		TRY(drop_rarer_half(histogram, type));
	if (value)
		value->count++;
	else
		TRY_ALLOC(vector_push(&histogram->values, (struct value_count){ *datum, target, 1 }) &&
			  id_table_insert(&histogram->index, hash_of(datum), histogram->values.count - 1));
	if (histogram->spread) {
		spread_add(histogram, type, value_number(type, datum), 1);
		add_to_subset(histogram, rank_of(type, value_number(type, datum)));
	}
	histogram->total++;
	return NULL;
}

/* The datum of a text is its hash. */
struct error *value_histogram_add_text(struct value_histogram *histogram, const struct data_type *type,
				       struct value_text text, size_t limit)
{
	struct datum datum = { 0 };

	datum_set(&datum, 0, sizeof(uint64_t), hash_bytes(text.bytes, text.size));
	id_table_for_each_match(probe, &histogram->index, hash_of(&datum)) {
		struct value_count *value = &histogram->values.items[probe.id];

		if (!compare_texts(value->text, text)) {
			value->count++;
			histogram->total++;
			return NULL;
		}
	}
	if (histogram->values.count >= limit)
		TRY(drop_rarer_half(histogram, type));
	TRY_ALLOC(vector_reserve(&histogram->values, histogram->values.count + 1));

	char *copy = malloc(text.size + 1);

	TRY_ALLOC(copy);
	text.bytes = memcpy(copy, text.bytes, text.size);
	histogram->values.items[histogram->values.count++] = (struct value_count){ datum, .count = 1, text };
	histogram->total++;
	TRY_ALLOC(id_table_insert(&histogram->index, hash_of(&datum), histogram->values.count - 1));
	return NULL;
}

struct error *value_histogram_finish(struct value_histogram *histogram, const struct data_type *type)
{
	if (histogram->spread) {
		TRY_ALLOC(vector_sort_by_key(&histogram->subset));
		histogram->spread->median =
			rank_of(type, histogram->subset.items[(histogram->subset.count - 1) / 2]);
	} else if (has_spread(type) && histogram->total) {
		TRY(start_spread(histogram, type, false));
	}
	vector_sort(&histogram->values, by_count);

	/* A count within the slack says little more than that the value came late. */
	size_t kept = histogram->values.count;

	while (kept > ALWAYS_LISTED && histogram->values.items[kept - 1].count <= histogram->slack)
		kept--;
	keep_first(histogram, kept);
	id_table_free(&histogram->index);
	vector_free(&histogram->subset);
	return NULL;
}

void value_bucket_range(size_t bucket, uint64_t *low, uint64_t *high)
{
	size_t bits = bucket < ZERO_BUCKET ? ZERO_BUCKET - bucket : bucket - ZERO_BUCKET;
	uint64_t nearest = bits ? 1ULL << (bits - 1) : 0, furthest = bits ? 2 * nearest - 1 : 0;

	*low = bucket >= ZERO_BUCKET ? nearest : bucket ? -furthest : nearest;
	*high = bucket >= ZERO_BUCKET ? furthest : -nearest;
}

void value_histogram_free(struct value_histogram *histogram)
{
	keep_first(histogram, 0);
	vector_free(&histogram->values);
	id_table_free(&histogram->index);
	vector_free(&histogram->subset);
	free(histogram->spread);
}
