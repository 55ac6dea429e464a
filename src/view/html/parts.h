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
	uint32_t number; /* in the page */
};

/* Those of the admitted stacks, in the order of their names, so the same for any number of threads. */
struct page_functions {
	VECTOR(struct page_function) all;
	u32_vector numbers; /* by the grouping's step, its place in `all` */
};

MUST_USE struct error *page_functions_number(struct page_functions *functions,
					     const struct admitted *admitted);

/* For qsort(). */
int page_functions_compare(const void *left, const void *right);

/*
 * The number of the function with that symbol and object, or -1. Among several, `is_inlined`, `start` and
 * then `file` decide, which may be NULL. Only an inlined call can be an inlined function.
 */
int page_functions_find(const struct page_functions *functions, const struct page_function *wanted,
			const char *file);

void page_functions_free(struct page_functions *functions);

/* Appends a part to the page, unless it is empty. */
MUST_USE struct error *html_embed(struct buffer *out, const char *name, const struct buffer *part);

/* JSON: the recording, its events, threads and functions, and the warnings about it. */
MUST_USE struct error *html_facts(const struct export_input *input, const struct page_functions *functions,
				  const struct time_series *times, struct buffer *out);

/* In unsigned LEB128, of which a 64-bit number takes at most 10 bytes. */
static inline void html_number(struct buffer *out, uint64_t number)
{
	char *at = buffer_reserve(out, 10);

	if (!at)
		return;
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	out->size = at - out->bytes;
}

/*
 * Numbers: the count of nodes, and for each its depth and function. `ends` gets each entry's innermost. An
 * entry's root is its event, unless there are `roots` by entry, which are events or NO_ID to leave it out.
 */
MUST_USE struct error *html_nodes(const struct admitted *admitted, const struct page_functions *functions,
				  const uint32_t *roots, u32_vector *ends, struct buffer *out);

/*
 * Numbers, which follow the nodes:
 *
 *	the counts of series and of cells; for each series
 *		its track, its place, its mean period and its count of cells; for each cell
 *			the slots since the last, and twice its samples plus 1 if its period follows;
 *			in a page with states also how many slots before it begins, and its time on the
 *			critical path: 0 for none, 1 for all, or else that time plus 1
 *
 * A track is one thread's samples of one event. A period that is left out is the samples times the mean.
 * A place is a stack (see trees.h); in a page with states, the stack times THREAD_STATE_COUNT plus the state.
 * `places` comes with each entry's stack, and then has its place. This also builds `times`.
 */
MUST_USE struct error *html_series(const struct export_input *input, struct time_series *times,
				   u32_vector *places, struct buffer *out);

/* The same numbers, of series that are at hand. */
void html_built_series(const struct time_series *times, struct buffer *out);

/*
 * JSON: for each life of a thread its track, its start, and two lists of numbers, with times in nanoseconds.
 *
 *	segments   a bit for each of the `times` of a struct segment that is not 0, and then those
 *	waits      the time since the last, its length, stack, stack_origin, kind, object, the waker's track,
 *	           and its part: 0 woke it, 1 exited, 2 held the GIL; -1 for what it lacks
 */
MUST_USE struct error *html_states(const struct wall_times *wall, const struct time_series *times,
				   const uint32_t *places, struct buffer *out);

/* JSON, for a recording of --heap: the members of analysis/stacks/live_bytes.h. `times` should cover the
 * span. */
struct span html_live_span(const struct export_input *input);
MUST_USE struct error *html_live_bytes(const struct export_input *input, const struct time_series *times,
				       struct buffer *out);

static inline bool series_starts_track(const struct time_series *times, const struct series *series)
{
	return series == times->series.items || series->event != series[-1].event ||
	       series->host != series[-1].host || series->pid != series[-1].pid ||
	       series->tid != series[-1].tid;
}
