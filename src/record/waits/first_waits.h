/*
 * --off-cpu on running tasks: the waits that began before the recording did. The kernel samples a thread as
 * it blocks, so one that hangs all along would never show.
 */
#pragma once

#include "record/waits/blocked_thread.h"

/*
 * Appends a sample of `counter` for each thread of the scope that is blocked now. The counter must be running
 * already, so that no thread wakes unseen.
 */
MUST_USE struct error *first_waits_take(const struct counter *counter, const struct scope *scope,
					struct buffer *records, struct notes *notes);

/* The same for the threads listed. Returns how many of them may not be read. */
size_t first_waits_encode(const struct counter *counter, const u32_vector *tids, struct buffer *records);

/* Whether the thread of such a sample is still blocked, in the same place. */
bool first_wait_lasts(const struct sample *sample);
