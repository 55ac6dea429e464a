/*
 * A thread on each CPU that reads the managed frames of a thread that was just sampled there.
 *
 *	sample ─ wake-up ─ the reader preempts the thread ─ walk ─ the reader sleeps, and the thread goes on
 *
 * The frames are on the heap and change within a microsecond, so a reader on another CPU would come too late.
 * With privilege the readers are real-time threads, and the preemption is certain. Without it they take the
 * shortest time slice, which makes it likely, and record/managed/wakeup.h tells whether it came. That the
 * thread did not run on any CPU during the walk is for record/managed/evidence.h to check.
 *
 * The drain or its pumps still empty the recording's own ring buffers. But only one thread can poll a ring
 * buffer, so a reader wakes them as one fills. The small ring buffers of the other groups cannot wait for the
 * drain, so a reader moves their records to its inbox.
 */
#pragma once

#include "record/managed/reading.h"

/* Zeroed, they are not started. */
struct readers {
	VECTOR(struct reader_thread *) threads; /* in the order of the recording's ring buffers */
	int stop_fd, alarm_fd; /* while there are threads */
	size_t watched; /* of the groups' ring buffers */
};

/* Starts the readers unless they run, and has them watch every ring buffer that the groups have by now. */
MUST_USE struct error *readers_update(struct readers *readers, struct event_sets *sets);

/* Appends all records that the drain does not get itself. Sets `*was_full` if some may have been lost. */
MUST_USE struct error *readers_take_records(struct readers *readers, struct buffer *records, bool *was_full);

/* Appends the readings that were taken since the last call. */
MUST_USE struct error *readers_take_readings(struct readers *readers, managed_readings *readings);

/* Whether the reader of that CPU may not run there. */
bool readers_miss_cpu(const struct readers *readers, uint32_t cpu);

/* Ends the threads, and drops what they still have. */
void readers_stop(struct readers *readers);
