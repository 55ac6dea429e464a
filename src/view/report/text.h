/* A report in the layout of `perf report --stdio`. */
#pragma once

#include "view/report/graph_text.h"

struct report_style {
	struct column_list sort;
	bool children; /* a column for inclusive cost */
	bool sample_counts, periods;
	bool quiet; /* rows only */
	bool relative; /* shares are of what the filters admit */
	double percent_limit;
	const char *separator; /* between fields, in place of columns; or NULL */
	struct graph_style graph;
};

struct report_text {
	const struct hotspots *hotspots;
	const struct filter *filter;
	const struct report_style *style;
	unsigned jobs;
};

/* Writes whatever `out` holds already, and then the report, to `fd`. */
MUST_USE struct error *report_text_write(const struct report_text *report, struct buffer *out, int fd);
