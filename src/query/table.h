/* A profile added up by a query's columns: for each event its rows, with their own and their total weight. */
#pragma once

#include "query/grouping.h"

struct row {
	uint32_t group; /* see struct entry_group */
	uint32_t key; /* in the grouping's `code_keys` */
	struct weight self;
	struct weight total; /* a sample counts once, however often the row is in its stack */
	uint64_t kernel_period, user_period; /* parts of `self`, with `by_mode` */
	uint64_t plain_self, plain_total; /* the periods before they were weighed by latency, if they were */
	uint32_t depth; /* the fewest callers that it has in any stack */
	bool only_inlined;
};

/* The rows of one event. */
struct section {
	const struct event *event;
	struct weight all; /* within the filters on time and CPU, which is what shares are of */
	struct weight admitted; /* the samples that count for any row */
	uint64_t plain_all, plain_admitted; /* as in a row */
	uint64_t lost;
	struct row *rows; /* heaviest first */
	size_t row_count;
};

struct table_options {
	bool callers; /* keep the rows that only called what was sampled */
	bool by_total; /* order the rows by `total` rather than by `self` */
	bool by_mode;
};

struct table {
	const struct grouping *grouping;
	VECTOR(struct row) rows;
	VECTOR(struct section) sections; /* one for each event */
};

/* `table` starts zeroed, and is to be freed also after an error. The grouping must outlive it. */
MUST_USE struct error *table_build(struct table *table, const struct grouping *grouping,
				   const struct table_options *options);

/* The column must be one of the query's `sort`. */
const struct cell *table_cell(const struct table *table, const struct row *row, const struct column *column);

void table_free(struct table *table);
