/*
 * The data in a page. scripts/profile.js reads it, and nothing else does: a page brings its own reader, so
 * the layout is not promised. Each function appends one part, and the caller checks `out->failed`.
 */
#pragma once

#include "analysis/stacks/time_series.h"
#include "view/html/page.h"

struct page_function {
	const char *symbol; /* or NULL */
	const char *object;
	enum code_kind kind;
	bool is_inlined;
	uint64_t start; /* tells apart two of one name, where `report` does; else 0 */
	const struct frame *frame; /* its first that is in a stack; NULL if it is inlined */
};

/* Those of the admitted stacks, numbered by their names, so the same for any number of threads. */
struct page_functions {
	VECTOR(struct page_function) all;
	u32_vector numbers; /* by the grouping's step */
};

MUST_USE struct error *page_functions_number(struct page_functions *functions,
					     const struct admitted *admitted);

/* JSON: the recording, its events, threads and functions, and the warnings about it. */
MUST_USE struct error *html_facts(const struct export_input *input, const struct page_functions *functions,
				  const struct time_series *times, struct buffer *out);

/*
 * Numbers in unsigned LEB128:
 *
 *	the count of nodes; for each its depth and its function
 *	the counts of series and of cells; for each series
 *		its track, its place, its mean period and its count of cells; for each cell
 *			the slots since the last, and twice its samples plus 1 if its period follows;
 *			in a page with states also how many slots before it begins, and its time on the
 *			critical path: 0 for none, 1 for all, or else that time plus 1
 *
 * A track is one thread's samples of one event. A period that is left out is the samples times the mean.
 * A place is a node; in a page with states, the node times THREAD_STATE_COUNT plus the state. This also
 * builds `times`, and `places` by entry.
 */
MUST_USE struct error *html_numbers(const struct export_input *input, const struct page_functions *functions,
				    struct time_series *times, u32_vector *places, struct buffer *out);

/*
 * JSON: for each life of a thread its track, its start, and two lists of numbers, with times in nanoseconds.
 *
 *	segments   a bit for each of the `times` of a struct segment that is not 0, and then those
 *	waits      the time since the last, its length, node, stack_origin, kind, object, the waker's track,
 *	           and its part: 0 woke it, 1 exited, 2 held the GIL; -1 for what it lacks
 */
MUST_USE struct error *html_states(const struct wall_times *wall, const struct time_series *times,
				   const uint32_t *places, struct buffer *out);

/*
 * JSON: the hot functions, each with its source as [line, text, file] and its instructions as
 * [samples, period, offset, label, text, line, file, inlined function]. A name that is 0 is that of the row
 * before.
 */
MUST_USE struct error *html_code(const struct export_input *input, const struct page_functions *functions,
				 struct buffer *out);

static inline bool series_starts_track(const struct time_series *times, const struct series *series)
{
	return series == times->series.items || series->event != series[-1].event ||
	       series->host != series[-1].host || series->pid != series[-1].pid ||
	       series->tid != series[-1].tid;
}
