/* Two builds compared: as a table in text, JSON or CSV, and as a flame graph that is coloured by change. */
#pragma once

#include "analysis/diff/comparison.h"
#include "base/stream.h"
#include "engine/recordings.h"
#include "view/table/sheet.h"

struct diff_view {
	const struct comparison *comparison;
	const struct profile *profile;
	const struct admitted *admitted;
	const char *const *paths; /* by run */
	bool colour;
	uint64_t max_size; /* of an SVG */
	/* A page says how its figures came about. */
	struct recordings *recordings;
	enum kept_frames frames;
	bool full_names;
};

MUST_USE struct error *diff_text_write(const struct diff_view *view, struct stream *stream);
MUST_USE struct error *diff_json_write(const struct diff_view *view, struct stream *stream);
MUST_USE struct error *diff_csv_write(const struct diff_view *view, struct stream *stream);
MUST_USE struct error *diff_svg_write(const struct diff_view *view, struct stream *stream);

/* Adds the sort keys. With `with_object`, a function that is the only key is followed by its object. */
MUST_USE struct error *diff_add_keys(struct sheet *sheet, const struct comparison *comparison,
				     bool with_object);

/* As verdict_name(), but for people: bytes are larger or smaller. */
const char *diff_verdict_word(const struct comparison *comparison, enum verdict verdict);

/* One sentence: how many functions are slower and faster. */
void diff_summarize(const struct comparison *comparison, struct buffer *out);

/* A clause, such as "parse is slower". `cause` is from regression_find(). */
void diff_name_regression(const struct comparison *comparison, const struct compared *cause,
			  struct buffer *out);

/* Names the first recording of each side. */
void diff_title(const struct diff_view *view, struct buffer *out);

static inline const struct event *diff_event(const struct diff_view *view, int side)
{
	return profile_event(view->profile, view->comparison->options.events[side]);
}

static inline const char *diff_first_path(const struct diff_view *view, int side)
{
	return view->paths[side ? view->comparison->options.runs[0] : 0];
}
