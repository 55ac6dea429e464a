/* What `export` hands to the writer of a format. */
#pragma once

#include "analysis/annotation/source_files.h"
#include "analysis/stacks/admitted.h"
#include "analysis/waits/wall_times.h"
#include "base/stream.h"
#include "engine/recordings.h"

enum export_weight {
	WEIGH_AS_USUAL, /* for the format */
	WEIGH_SAMPLES,
	WEIGH_PERIOD
};

struct export_input {
	struct recordings *recordings; /* a writer may add to their notes */
	const struct profile *profile; /* with stacks and threads */
	const struct where *where;
	const struct admitted *admitted;
	const struct wall_times
		*wall; /* NULL unless the format shows states, and they are of one recording */
	unsigned jobs;
	const char *title; /* or NULL */
	bool inlines;
	enum kept_frames frames; /* that the user asked for */
	bool has_other_frames; /* the profile has all the same, so that a page can offer each view */
	struct source_files *sources; /* NULL to leave source text out */
	struct buffer values, sharing, layout; /* for a page: their JSON by recording, or nothing */
	struct column_list groups; /* the levels above the functions, or further labels */
	enum export_weight weight;
	uint64_t max_size; /* of an SVG */
};

/* Appends `plain` in compressed form. */
MUST_USE struct error *export_gzip(const struct buffer *plain, struct buffer *out);
