/*
 * A thread on each CPU that reads the managed frames of a thread that was just sampled there.
 *
 *	sample ─ wake-up ─ the reader preempts the thread ─ walk ─ the reader sleeps, and the thread goes on
 *
 * The frames are on the heap and change within a microsecond, so a reader on another CPU would come too late.
 * With privilege the readers are real-time threads, and the preemption is certain. Without it they take the
 * shortest time slice, which makes it likely. A reader walks only if its ring buffer shows that the thread
 * was switched out at once. That it was not switched in again, on any CPU, is for the stage to check.
 *
 * A reader only looks into its ring buffer; the drain still empties it. But only one thread can poll a ring
 * buffer, so the reader raises an alarm for the drain as the ring buffer fills.
 */
#pragma once

#include "record/managed/reading.h"

/* Zeroed, they are not started. */
struct readers {
	VECTOR(struct reader_thread *) threads;
	int stop_fd, alarm_fd; /* while there are threads */
};

MUST_USE struct error *readers_start(struct readers *readers, struct event_sets *sets);

/* Appends the readings that were taken since the last call. */
MUST_USE struct error *readers_collect(struct readers *readers, managed_readings *readings);

/* Ends the threads, and drops the readings that they still have. */
void readers_stop(struct readers *readers);
