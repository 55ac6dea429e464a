/*
 * The table of `mem`: the figures of a profile of accesses, added up by a query's columns over all events.
 *
 * An access weighs its latency, or one cycle if it has none, times the number of accesses that its sample
 * stands for. That number is its period, relative to the mean period of the loads or of the stores. Periods
 * do not compare loads with stores: Intel's counter sees every store, but only the loads that it tags.
 */
#pragma once

#include "analysis/memory/access_sources.h"
#include "query/grouping.h"

struct memory_row {
	uint32_t entry_key, code_key; /* in the grouping */
	uint32_t order; /* of its first access */
	struct access_figures figures;
	double weight;
};

struct memory_table {
	const struct access_summary *summary;
	struct column_list sort;
	struct column_list keys; /* the same, with each symbol's object and each thread's process */
	struct grouping grouping;
	VECTOR(struct memory_row) rows; /* the heaviest first */
	uint64_t samples; /* of all rows */
	double weight; /* likewise */
};

/*
 * Set `summary` and `sort`, and zero the rest. The table is to be freed also after an error, and points into
 * the profile.
 */
MUST_USE struct error *memory_table_fill(struct memory_table *table, const struct profile *profile,
					 const struct where *where);

/* The column must be one of `keys`. */
const struct cell *memory_table_cell(const struct memory_table *table, const struct memory_row *row,
				     const struct column *column);

/* Suits CLEANUP. */
void memory_table_free(struct memory_table *table);
