/* The timed calls of a recording (format/calls.h), looked up by thread and time. */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "format/calls.h"

/* The struct starts out zeroed. */
struct calls {
	struct interner names; /* of the timed functions; none unless returns were recorded */
	u32_vector name_ids; /* by the recording's number for a function; the user may have named one twice */
	uint64_t hit_cost;
	bool has_gaps; /* the breakpoints were off at times */
	VECTOR(struct call) list; /* by start, after calls_sort(); each `function` is an id in `names` */
};

static inline bool calls_are_timed(const struct calls *calls)
{
	return interner_count(&calls->names);
}

/* Takes a record of any kind. */
MUST_USE struct error *calls_take(struct calls *calls, const struct record *record);

MUST_USE struct error *calls_sort(struct calls *calls);

/* Returns the call that the thread began at that very time, or NULL. */
const struct call *calls_find(const struct calls *calls, int32_t tid, uint64_t start);

void calls_free(struct calls *calls);

/* A time that a thread spent inside calls. `end` is the first instant after it. */
struct call_span {
	uint64_t start, end;
	int32_t tid;
};

/* By thread and then by time. The spans of a thread are apart, since nested calls are merged. */
typedef VECTOR(struct call_span) call_spans;

struct call_choice {
	uint32_t function; /* or NO_ID for all */
	uint64_t slower; /* a call must have taken longer than this, unless it is 0 */

	/* These are counts of that function's calls, which call_spans_find() adds to. */
	uint64_t chosen, faster, unpaired;
	uint64_t moved; /* they are slow enough, but ended on another thread, and so have no span */
	uint64_t longest; /* the duration of the slowest, chosen or not */
};

MUST_USE struct error *call_spans_find(call_spans *list, const struct calls *calls,
				       struct call_choice *choice);

/* Returns the thread's first span that ends after `time`, or NULL. */
const struct call_span *call_spans_next(const call_spans *list, int32_t tid, uint64_t time);

static inline bool call_spans_hold(const call_spans *list, int32_t tid, uint64_t time)
{
	const struct call_span *span = call_spans_next(list, tid, time);

	return span && span->start <= time;
}
