/* One refresh of `top --stdio`: the first rows of a report, under a line that says what they cover. */
#pragma once

#include "view/report/text.h"

struct top_text {
	const struct where *where;
	const struct profile *profile; /* with threads */
	const struct report_style *style;
	const char *subject;
	double seconds;
	size_t max_rows; /* for each event */
};

MUST_USE struct error *top_text_write(const struct top_text *top, int fd);
