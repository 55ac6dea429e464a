/* The options that `report` and `top` share for the rows and columns of their table. */
#pragma once

#include "cli/options/options.h"
#include "view/report/sheet.h"

struct table_settings {
	const char *sort, *fields, *widths, *percent_limit;
	struct option_number leading;
	bool hierarchy, group, sample_counts, periods, verbose, by_mode;
};

extern const struct option_spec table_options[];

/* Whether they ask for something that only the text can show. */
static inline bool table_settings_need_text(const struct table_settings *settings)
{
	return settings->fields || settings->verbose || settings->by_mode || settings->widths ||
	       settings->hierarchy || settings->group || settings->leading.given;
}

/* Fills in the style's columns and their arrangement. `usual_keys` is the default of --sort. */
MUST_USE struct error *table_settings_parse(const struct table_settings *settings, const char *usual_keys,
					    struct column_registry *registry, struct report_style *style);

/* For --tui beside such options. */
MUST_USE struct error *table_settings_refuse_tui(void);
