/*
 * Reads the stack of each thread that the switch records show to be blocked, once for each wait. It looks
 * about once a millisecond, so a short wait is caught in proportion to its length.
 *
 * Only threads that have switched are visited, in turn and for a bounded part of the time. So the cost
 * depends neither on the number of idle threads nor on the rate of switches.
 */
#pragma once

#include "record/stages/stage.h"
#include "record/waits/marks.h"
#include "record/waits/wait_object.h"

struct poller {
	struct stage_context *context; /* the owner sets this, and the rest starts zeroed */
	struct buffer *samples; /* likewise; gets a sample for each catch */
	mark_list marks; /* the owner takes these */

	u32_vector queue; /* of tids; the first `visited` are done */
	size_t visited;
	int64_t credit; /* the nanoseconds that it may take now */
	uint64_t last_poll, random;
	uint64_t switches; /* records of them since the last poll */
	uint64_t denied; /* visits of threads that sonde may not read */
	struct wait_objects objects;
};

/* Takes a mark from the kernel's records, in any order. */
MUST_USE struct error *poller_observe(struct poller *poller, const struct mark *mark);

/*
 * Has every thread visited, as if it had just blocked. With a `time`, also marks each as present then, and
 * looks for threads of the scope that no record has shown.
 */
MUST_USE struct error *poller_visit_all(struct poller *poller, uint64_t time);

/* Has the blocked threads of those processes read again. */
MUST_USE struct error *poller_revisit(struct poller *poller, const u32_vector *pids);

MUST_USE struct error *poller_poll(struct poller *poller);

/* The nanoseconds until the next poll. They vary, so that no loop of the target stays in step. */
uint64_t poller_timeout(struct poller *poller);

void poller_free(struct poller *poller);
