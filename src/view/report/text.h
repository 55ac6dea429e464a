/* A report in the layout of `perf report --stdio`. */
#pragma once

#include "view/report/sheet.h"

struct report_text {
	const struct hotspots *hotspots;
	const struct filter *filter;
	const struct report_style *style;
	unsigned jobs;
	size_t max_rows; /* for each section; or 0 */
	bool is_live; /* and so for no script that reads perf's */
	bool chooses_events; /* a condition does, so an event without rows is left out */
};

/* Writes whatever `out` holds already, and then the report, to `fd`. */
MUST_USE struct error *report_text_write(const struct report_text *report, struct buffer *out, int fd);
