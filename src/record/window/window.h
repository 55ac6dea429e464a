/*
 * The flight recorder of --window. Records stay in memory, and the latest are written only on request.
 *
 *	request - requests.c - ends the segment -+
 *	                                         '- thread: excerpt.c - restate.c, clip.c - FILE.TIMESTAMP
 *	records - store_stage.c - history.c -----'
 *
 * The history is a row of segments, each of which stands alone. Ending one makes every stage hand over what
 * it has held back, and forget what has gone. So a segment ends before a window is written, and whenever what
 * it knows of processes and code has doubled, or the recorder's memory keeps growing.
 */
#pragma once

#include "base/buffer.h"
#include "base/notes.h"

enum {
	WINDOW_DEFAULT_MEMORY = 256 << 20,
	WINDOW_MIN_MEMORY = 1 << 20
};

struct window_report {
	const char *path; /* NULL if no file could be written */
	const struct error *error; /* or NULL */
	uint64_t samples, size;
	const struct notes *notes;
};

struct window_plan {
	uint64_t memory; /* the limit in bytes; 0 without a window */
	uint64_t time; /* in nanoseconds; 0 for as much as the memory holds */
	void (*announce)(const struct window_report *report); /* of each window but the last; may be NULL */
};

struct copier;
struct stage_context;
struct window;

/*
 * Asks for a file with the window that ends at `until` on the recording's clock, which is at most a second
 * ago. It returns at once, with a number for the next function. Both are for the draining thread.
 */
uint64_t window_request(struct window *window, uint64_t until);

/* Returns whether that request is done with: its file is complete, or could not be written. */
bool window_is_written(const struct window *window, uint64_t request);

/* Returns whether the current segment should end. The caller then ends it after the next pass. */
bool window_ends_segment(struct window *window);

/* `opening` has the records that follow the header. */
MUST_USE struct error *window_start_segment(struct window *window, const struct buffer *opening);

/* Takes over the segment's copier, which works only if a part of the segment is written. */
void window_keep_copier(struct window *window, struct copier *copier);

/* Serves the requests that are left, writes the last window to the recorder's output, and sets the totals. */
MUST_USE struct error *window_finish(struct window *window);
