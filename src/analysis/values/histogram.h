/*
 * How often each value of one parameter occurred, in bounded memory. When the table is full, its rarer half
 * goes to `other`. A count is then a lower bound, short by at most `slack`, and a common value always
 * survives. The buckets and the extremes stay exact; the median then comes from a random subset.
 */
#pragma once

#include "base/error.h"
#include "base/id_table.h"
#include "base/vector.h"
#include "unwind/location.h"

enum {
	/* Bucket 64 holds 0; bucket 64 + n holds from 2^(n-1) to 2^n - 1, and 64 - n their negatives. */
	VALUE_BUCKETS = 129,
	ZERO_BUCKET = 64
};

/* What a pointer points at. All is 0 for other values. */
struct value_target {
	const char *region; /* "NULL", a mapping's name, or "[unknown]"; equal names have equal addresses */
	const char *symbol; /* or NULL */
	uint64_t offset; /* in the symbol */
};

/* A value that is more than a datum. */
struct value_text {
	const char *bytes; /* NULL if there is none */
	uint32_t size;
	bool is_string; /* these are the target's bytes; otherwise they describe the value */
	bool is_cut;
};

struct value_count {
	struct datum datum;
	struct value_target target;
	uint64_t count;
	struct value_text text; /* the histogram owns it */
};

struct value_spread {
	uint64_t min, median, max; /* to be cast if they are signed */
	uint64_t buckets[VALUE_BUCKETS];
};

/* Zeroed, it is empty and ready. */
struct value_histogram {
	VECTOR(struct value_count) values; /* the commonest first, once it is finished */
	uint64_t total, other, slack;
	struct value_spread *spread; /* of a number of at most 8 bytes, once it is finished; else NULL */

	struct id_table index;
	u64_vector subset;
};

/* `limit` is the most values to tell apart. */
MUST_USE struct error *value_histogram_add(struct value_histogram *histogram, const struct data_type *type,
					   const struct datum *datum, struct value_target target,
					   size_t limit);

/* Likewise for a text, which is copied. A histogram has only texts, or none. */
MUST_USE struct error *value_histogram_add_text(struct value_histogram *histogram,
						const struct data_type *type, struct value_text text,
						size_t limit);

MUST_USE struct error *value_histogram_finish(struct value_histogram *histogram,
					      const struct data_type *type);

/* The ends of a bucket, both included. */
void value_bucket_range(size_t bucket, uint64_t *low, uint64_t *high);

void value_histogram_free(struct value_histogram *histogram);
