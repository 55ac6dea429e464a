/* The state that the two stages of the flight recorder share, and the writing of one window. */
#pragma once

#include "record/recorder_state.h"
#include "record/window/excerpt.h"
#include "record/window/growth.h"

enum {
	MAX_WINDOW_REQUESTS = 64 /* that wait; further ones move the end of the last */
};

/* One window on its way to a file. */
struct snapshot {
	struct recorder *recorder;
	struct excerpt excerpt;
	struct writer_header header; /* it owns the tracing data */
	struct output output;
	struct notes notes;
	struct error *error;
	pthread_t thread;
	bool has_thread;
	_Atomic bool is_done;
};

struct window {
	struct stage base;
	struct metadata metadata; /* the events as the file has them */
	struct history history;
	struct memory_growth growth;
	uint64_t ends[MAX_WINDOW_REQUESTS]; /* by request number, in a ring */
	uint64_t requested, written; /* the counts of requests */
	uint64_t closing, closed; /* the finished segments will have, and have, all before this time */
	struct snapshot *snapshot; /* of the oldest request, while it is being written */
};

/* snapshot.c */

/* Pins the history. With `is_over` the current segment is finished too. */
MUST_USE struct error *snapshot_create(struct window *window, uint64_t until, bool is_over,
				       struct snapshot **snapshot);

/* Writes the window to `output`, and keeps copies of its binaries. */
MUST_USE struct error *snapshot_write(struct snapshot *snapshot, const struct output *output);

/* Writes FILE.TIMESTAMP, on a thread of its own if there can be one, and then sets `is_done`. */
void snapshot_start(struct snapshot *snapshot);

void snapshot_wait(struct snapshot *snapshot);

/* Waits, and unpins the history. Accepts NULL. */
void snapshot_destroy(struct window *window, struct snapshot *snapshot);
