/* One section of a report, or those of a group of events, as a sheet. */
#pragma once

#include "query/arrangement.h"
#include "view/report/graph_text.h"

struct report_style {
	struct column_list listed; /* all that the user named, keys and figures, in the order shown */
	struct column_list sort; /* the keys among those. The TUI has no others, and changes only these */
	struct column_list order; /* empty for the usual order; see struct arrangement_options */
	struct column_list joined; /* the keys that --hierarchy puts on the level of the one before */
	bool only_listed; /* otherwise the shares come first */
	bool hierarchy;
	bool group; /* the events of a group stand side by side in the text */
	size_t leading; /* the one among them that orders the rows */
	size_t widths[MAX_COLUMNS]; /* of the columns as shown; 0 for the usual */
	bool children; /* rows for callers, and a column for inclusive cost */
	bool latency; /* the profile is weighed by it */
	bool sample_counts, periods;
	bool full_names; /* also where perf's layout does not ask for them */
	bool quiet; /* rows only */
	bool relative; /* shares are of what the filters admit */
	double percent_limit;
	const char *separator; /* between fields, in place of columns; or NULL */
	struct graph_style graph;
};

/* Set the first three, and zero the rest. */
struct report_sheet {
	const struct table *table;
	const struct report_style *style;
	bool by_total; /* as the table was built */
	bool shows_bytes; /* beside the shares of an event that counts them */
	VECTOR(const struct section *) sections;
	struct arrangement arrangement;
	struct sheet sheet;
};

/* After `listed` has changed. */
void report_style_update_sort(struct report_style *style);

/* The figures and keys that the style shows, in order. */
MUST_USE struct error *report_style_columns(const struct report_style *style, struct column_list *columns);

/* Makes the sheet of `sections` anew, with the rows that reach `percent_limit`. */
MUST_USE struct error *report_sheet_fill(struct report_sheet *report, const struct column_list *columns,
					 double percent_limit);

/* The same for one section. */
MUST_USE struct error *report_sheet_fill_one(struct report_sheet *report, const struct section *section,
					     const struct column_list *columns, double percent_limit);

/* The samples that are 100%. */
static inline struct weight report_whole(const struct report_style *style, const struct section *section)
{
	return style->relative ? section->admitted : section->all;
}

/* A column that gives the name of the first section's event. */
extern const struct column event_column;

/* Suits CLEANUP. */
void report_sheet_free(struct report_sheet *report);
