/*
 * An annotation as text: a heading, the hottest source lines, then the listing. An instruction's row has
 * perf's shape, "PERCENT : ADDRESS: TEXT", with a mark in the first column if it is hot.
 */
#pragma once

#include "analysis/annotation/annotation.h"
#include "view/short_names.h"

enum {
	ANNOTATE_MAX_SOURCE_LENGTH = 160 /* minified JavaScript has lines of megabytes */
};

struct annotate_style {
	bool colour, source, bytes, sample_counts, periods, full_paths, full_names;
	bool compact; /* as with perf's --stdio2: a row has only its share and its instruction */
	bool only_near_hot; /* leave out the instructions further than `context` from a marked one */
	uint64_t context;
	const char *only_inlined; /* or NULL; leave out all but the inlined copies of this function */
	struct short_names headings; /* tells apart the functions of all listings */
};

/* Before the first listing of a profile. Whoever calls it frees `headings`. */
MUST_USE struct error *annotate_style_name_functions(struct annotate_style *style,
						     const struct profile *profile);

MUST_USE struct error *annotate_text_append(struct buffer *out, const struct annotation *annotation,
					    const struct annotate_style *style);
