/* The options of `sonde stat`, and the plan and view that they stand for. */
#pragma once

#include "cli/options/scope.h"
#include "record/stat/counting.h"
#include "view/stat.h"

struct stat_settings {
	struct scope_settings scope;
	text_list events, filters, pfm_events;
	const char *separator, *format, *output, *control, *before, *after;
	struct option_number repeats, interval, interval_count, timeout, log_fd;
	enum choice scale;
	unsigned detail, verbosity;
	bool splits[SPLIT_BY_NODE + 1];
	bool no_events, json_rows, appends, quiet, syncs, table, summary, no_csv_summary, clears_screen;
	struct sampling sampling; /* only its flags */
};

extern const struct option_group stat_option_groups[];
extern const char stat_perf_only[];

/* `plan` has its command. The caller frees its events and scope, also after an error. */
MUST_USE struct error *stat_settings_plan(const struct stat_settings *settings, struct count_plan *plan,
					  struct stat_view *view, struct notes *notes);
