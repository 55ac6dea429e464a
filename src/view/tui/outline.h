/*
 * The rows of a report as a list of lines, with the callers and callees of the open ones among them:
 *
 *	parse                  LINE_ROW
 *	  called by            LINE_GROUP
 *	    load               LINE_CALL
 *	    main               LINE_ONWARD: all samples of the line above go on here
 *	  calls                LINE_GROUP
 *	    next_token         LINE_CALL
 *	    smaller branches   LINE_REST
 *
 * A line's id is a hash of the names that lead to it. So what is open, and where the cursor is, outlast the
 * data, which `top` replaces at each refresh.
 */
#pragma once

#include "analysis/hotspots/call_graph.h"
#include "view/report/sheet.h"
#include "view/tui/scroll.h"

enum line_kind {
	LINE_ROW,
	LINE_GROUP,
	LINE_CALL,
	LINE_ONWARD,
	LINE_REST
};

enum fold {
	FOLD_UNSET,
	FOLD_CLOSED,
	FOLD_OPEN,
	FOLD_ALL_OPEN /* with whatever is below it and has not been closed */
};

struct outline_line {
	uint64_t id;
	enum line_kind kind;
	const struct row *row;
	const struct cell *function; /* or NULL */
	struct weight weight;
	uint32_t parent; /* the line that closes this one, or NO_ID */
	uint32_t depth;
	bool of_callers, can_open, is_open;
};

/* What an outline is made from. It must last until the next outline_build(). */
struct outline_source {
	struct hotspots *hotspots;
	const struct section *section;
	const struct report_style *style;
	const char *filter; /* rows must have this text in a cell */
	bool stacks;
};

/* Zeroed, it is empty and ready. */
struct outline {
	struct outline_source source;
	VECTOR(struct outline_line) lines;
	size_t row_count;
	struct weight self; /* of those rows */
	struct scroll scroll;
	MAP(enum fold) folds;
	struct call_graph graph;
	struct buffer cell;
};

/* The cursor keeps to its line, unless it is on the first and that is closed. */
MUST_USE struct error *outline_build(struct outline *outline, const struct outline_source *source);

/* Opens or closes the line at the cursor, or else the one that holds it. */
MUST_USE struct error *outline_fold(struct outline *outline, enum fold fold);

MUST_USE struct error *outline_close_all(struct outline *outline);

/* Moves to the row of the function at the cursor, and returns whether there is one. */
bool outline_go_to_row(struct outline *outline);

/* NULL if there are no lines. */
static inline const struct outline_line *outline_cursor(const struct outline *outline)
{
	return outline->scroll.cursor < outline->lines.count ? &outline->lines.items[outline->scroll.cursor]
							     : NULL;
}

/* The period that is 100%. */
static inline uint64_t outline_whole(const struct outline *outline)
{
	return report_whole(outline->source.style, outline->source.section).period;
}

/* These leave their text in `cell`, and return it. */
const char *outline_cell(struct outline *outline, const struct row *row, const struct column *column);
const char *outline_function(struct outline *outline, const struct cell *function);

void outline_free(struct outline *outline);
