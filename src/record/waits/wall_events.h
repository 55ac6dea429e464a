/* The kernel's events behind --wall. */
#pragma once

#include "record/events/event.h"
#include "record/waits/marks.h"

enum {
	/* In perf's masks. The instruction `syscall` leaves the address after it in rcx; see running.c. */
	WALL_X86_CX = 2
};

/* Adds the timer, which must be the recording's first event. */
MUST_USE struct error *wall_add_timer(event_list *events);

/*
 * Adds the tracepoints that show wake-ups, if this user may have them. They come last, and the file does not
 * list them.
 */
MUST_USE struct error *wall_add_tracepoints(event_list *events);

struct sample;

/* For a sample of one of those tracepoints. Returns false if it tells nothing. */
bool mark_of_tracepoint(const struct event_spec *event, const struct sample *sample, struct mark *mark);

/* Whether sonde runs in a namespace, so that its thread ids are not the ones that tracepoints give. */
bool wall_has_own_thread_ids(void);
