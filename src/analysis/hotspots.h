/* Where the samples went: a row for each sort key, with its own cost and that of all it called. */
#pragma once

#include "analysis/paths.h"

/* A path that counts toward a row. */
struct row_path {
	uint32_t path;
	uint32_t level; /* of the row's step in it; NO_ID if the row is charged with the path's samples */
};

struct row {
	const struct row_context *context;
	const struct label *label;
	const struct label *branch_source; /* or NULL */
	struct weight self,
		total; /* a sample counts once in `total`, however often the row is in its stack */
	bool only_inlined;
	VECTOR(struct row_path) paths; /* with `keep_paths_from`, for the rows that reach it */
};

/* The rows of one event. */
struct section {
	const struct event *event;
	struct weight all; /* within the filters on time and processor, which is what shares are of */
	struct weight admitted; /* the rows' own costs together */
	uint64_t lost;
	struct row *rows; /* heaviest first */
	size_t row_count;
};

struct hotspots_options {
	struct paths_options paths;
	bool callers; /* keep the rows that only called what was sampled */
	bool by_total; /* order the rows by `total` rather than by `self` */

	/* For call graphs. */
	double keep_paths_from; /* the share of all samples, from 0 to 1 */
	bool outermost; /* in a recursion, which of a row's steps to note */
};

struct hotspots {
	struct paths paths;
	VECTOR(struct row) rows;
	VECTOR(struct section) sections; /* one for each event */
};

/* `hotspots` starts zeroed, and is to be freed also after an error. The engine must outlive it. */
MUST_USE struct error *hotspots_build(struct hotspots *hotspots, const struct engine *engine,
				      const struct profile *profile, const struct hotspots_options *options);

void hotspots_free(struct hotspots *hotspots);
