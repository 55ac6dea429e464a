/*
 * Which samples to look at. A zeroed filter admits everything; each kind of condition that is added narrows
 * it, and within a kind any item may match.
 */
#pragma once

#include "base/interner.h"
#include "format/sample.h"
#include "profile/frame.h"

enum filter_names {
	FILTER_COMMS,
	FILTER_OBJECTS,
	FILTER_SYMBOLS,
	FILTER_NAME_KINDS
};
enum filter_numbers {
	FILTER_PIDS,
	FILTER_TIDS,
	FILTER_CPUS,
	FILTER_NUMBER_KINDS
};

/* Both ends are included. */
struct span {
	uint64_t first, last;
};

/* Times that are given in percent of the recording, until its length is known. */
struct share_span {
	double first, last;
};

typedef VECTOR(struct span) spans;

/* See engine/frame_filter.h. */
enum kept_frames {
	FRAMES_ALL,
	FRAMES_MANAGED,
	FRAMES_OWN
};

struct filter {
	struct interner names[FILTER_NAME_KINDS];
	spans numbers[FILTER_NUMBER_KINDS];
	spans times;
	VECTOR(struct share_span) time_shares;

	/* These drop frames, and no sample. */
	enum kept_frames frames;
	struct interner own; /* texts in the names and paths of the user's code; empty for the default */
	bool hides_inlines;
};

/*
 * Names with commas between them; a comma inside brackets is part of its name. "file://PATH" stands for the
 * lines of that file.
 */
MUST_USE struct error *filter_add_names(struct filter *filter, enum filter_names kind, const char *list);

/* The same for `own`. */
MUST_USE struct error *filter_add_own(struct filter *filter, const char *list);

/* Up to the first comma outside brackets; if the brackets do not pair up, as in "operator<", any comma. */
size_t filter_name_length(const char *list);

/* "1,4-7". `flag` is for the error message. */
MUST_USE struct error *filter_add_numbers(struct filter *filter, enum filter_numbers kind, const char *list,
					  const char *flag);

/* perf's --time: "START,STOP" in seconds, several with spaces between them; or "10%/2" and "0%-10%". */
MUST_USE struct error *filter_add_times(struct filter *filter, const char *text);

/* Turns shares of the recording into times, and leaves all times in order and apart. */
MUST_USE struct error *filter_set_duration(struct filter *filter, struct span samples);

void filter_free(struct filter *filter);

static inline bool spans_admit(const spans *list, uint64_t value)
{
	vector_for_each(span, list)
		if (span->first <= value && value <= span->last)
			return true;
	return !list->count;
}

/* By time and CPU. A sample that fails this is not counted at all. */
static inline bool filter_admits_sample(const struct filter *filter, const struct sample *sample)
{
	return spans_admit(&filter->times, sample->time) &&
	       spans_admit(&filter->numbers[FILTER_CPUS], (uint64_t)sample->cpu);
}

/* `comm` may be NULL, as in a task_state. */
bool filter_admits_task(const struct filter *filter, int32_t pid, int32_t tid, const char *comm);

/*
 * By object, and by `symbol`, which is the frame's own or that of a function inlined there.
 * A JIT function goes by its name with or without the mark of its tier.
 */
bool filter_admits_frame(const struct filter *filter, const struct frame *frame, const char *symbol);

/* The one name that the filter admits, or NULL if it admits more. */
const char *filter_only_name(const struct filter *filter, enum filter_names kind);
