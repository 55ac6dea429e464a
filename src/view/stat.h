/* The counts of `stat`, in perf's three layouts and as sonde's JSON. */
#pragma once

#include "base/buffer.h"
#include "record/stat/counts.h"

enum stat_layout {
	STAT_TEXT,
	STAT_SEPARATED, /* -x */
	STAT_JSON_ROWS, /* -j: perf's object for each row */
	STAT_JSON /* --format json */
};

struct stat_view {
	enum stat_layout layout;
	const char *separator;
	const char *subject; /* "'./app'", "process id '7'" */
	bool has_intervals, has_repeats;
};

/* `is_first` among the intervals. */
void stat_print(struct buffer *out, const struct stat_view *view, const struct counts *counts, bool is_first);
