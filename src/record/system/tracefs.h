/*
 * The kernel's tracepoints. Where tracefs is not mounted, root reads it through a mount that is attached
 * nowhere and ends with its descriptor, so the machine stays as it was.
 */
#pragma once

#include "base/buffer.h"
#include "record/events/event.h"

struct tracepoint {
	char name[EVENT_NAME_SIZE / 2]; /* "sched:sched_switch" */
	uint64_t id;
};

typedef VECTOR(struct tracepoint) tracepoint_list;

/* Returns whether this user can read the tracepoints, be tracefs mounted or not. */
bool tracefs_is_readable(void);

/* Appends the tracepoints that match "SYSTEM:NAME", where both are shell patterns. */
MUST_USE struct error *tracefs_find(const char *pattern, tracepoint_list *found);

/*
 * Appends perf's tracing data for the tracepoints among `events`, or nothing if there are none. The
 * `strings` of the kernel, which some fields point to, can take a hundred kilobytes.
 */
MUST_USE struct error *tracefs_describe(const event_list *events, bool strings, struct buffer *out);

/* Whether the description of a tracepoint mentions that field. */
bool tracefs_has_field(const char *name, const char *field);

/* Appends the declarations of a tracepoint's own fields, with semicolons between them. */
MUST_USE struct error *tracefs_append_fields(const char *name, struct buffer *out);
