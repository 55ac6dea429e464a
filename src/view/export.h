/* What `export` hands to the writer of a format. */
#pragma once

#include "analysis/source_files.h"
#include "engine/profile.h"

struct export_input {
	struct engine *engine; /* at the end of its pass; a writer may add to its notes */
	const struct profile
		*profile; /* with stacks and threads; only the filters on time and CPU are applied */
	const char *title; /* or NULL */
	bool inlines;
	struct source_files *sources; /* NULL to leave source text out */
	struct buffer values, sharing; /* for a page: the JSON of those commands, or nothing */
};
