/*
 * A table's rows as the lines that are shown: in a chosen order, nested by their keys, and with the figures
 * of several events side by side.
 */
#pragma once

#include "query/table.h"

struct arrangement_options {
	struct column_list keys; /* the query's `sort` */
	unsigned levels[MAX_COLUMNS]; /* of each key, rising from 0; all 0 unless the table is nested */
	struct column_list order; /* keys rise and figures fall; without any, the heaviest line comes first */
	bool by_total; /* as in struct table_options */
	size_t leading; /* the event whose figures order the lines, by its place among the sections */
	uint64_t min_period; /* of a line in that event */
};

struct line {
	const struct row *row; /* gives the cells of the keys, up to the line's level */
	const struct row *figures; /* one for each section; only their weights count */
	unsigned level;
};

/* A line is followed by those that it is split into. */
struct arrangement {
	VECTOR(struct line) lines;
	struct arena arena;
};

/* `arrangement` starts zeroed, and is to be freed also after an error. The table must outlive it. */
MUST_USE struct error *arrangement_build(struct arrangement *arrangement, const struct table *table,
					 const struct section *const *sections, size_t section_count,
					 const struct arrangement_options *options);

/* Suits CLEANUP. */
void arrangement_free(struct arrangement *arrangement);
