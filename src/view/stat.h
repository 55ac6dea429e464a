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
	enum count_split split;
	const u64_vector *run_times; /* for --table, or NULL */
	bool has_intervals, has_repeats;
	bool marks_summary; /* with -x, rows after the intervals have that word in place of a time */
	bool hides_usage; /* the text has no user and system time */
	bool clears_screen; /* before each interval */
};

/* For -v: a line for each event as it was read, before scaling. */
void stat_print_readings(struct buffer *out, const struct counts *counts);

/* `is_first` among the intervals. */
void stat_print(struct buffer *out, const struct stat_view *view, const struct counts *counts, bool is_first);
