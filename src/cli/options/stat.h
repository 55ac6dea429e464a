/* The options of `sonde stat`, and the plan and view that they stand for. */
#pragma once

#include "cli/options/scope.h"
#include "record/stat/counting.h"
#include "view/stat.h"

struct stat_settings {
	struct scope_settings scope;
	text_list events, filters;
	const char *separator, *format, *output;
	struct option_number repeats, interval, interval_count, timeout, log_fd;
	enum choice scale;
	bool detailed, no_events, by_cpu, by_thread, json_rows, appends, quiet;
	struct sampling sampling; /* only its flags */
};

extern const struct option_group stat_option_groups[];
extern const char stat_perf_only[];

/* `plan` has its command. The caller frees its events and scope, also after an error. */
MUST_USE struct error *stat_settings_plan(const struct stat_settings *settings, struct count_plan *plan,
					  struct stat_view *view, struct notes *notes);
