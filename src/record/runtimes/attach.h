/*
 * Loads the Java agent into a JVM through HotSpot's attach socket, as jcmd does.
 *
 * An -agentpath that a JVM cannot reach stops it from starting, and the environment also reaches JVMs under
 * other users and in other mount namespaces. A failed attach costs only names. The work is done by a process
 * that has taken on the JVM's user, so it can do no more in the JVM's /tmp than the JVM could.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/notes.h"

/* Returns the agent's file and sets `path`, or returns -1. */
int attach_open_agent(char path[PATH_MAX]);

struct attach_request {
	int32_t pid;
	bool listens; /* it was started with -XX:+StartAttachListener; otherwise a signal must wake it */
	uint64_t started; /* on CLOCK_MONOTONIC, if it was seen to start; else 0 */
	bool stops; /* tells the agent to close its dump and rest */
};

/* The struct starts out zeroed. */
struct attacher {
	VECTOR(struct attach_job) jobs;
	bool has_complained;
};

/* Does not wait. What goes wrong, now or later, is a note. */
MUST_USE struct error *attacher_start(struct attacher *attacher, struct attach_request request,
				      struct notes *notes);

/* Collects the jobs that are done, waiting at most so long for the others. */
void attacher_collect(struct attacher *attacher, int milliseconds, struct notes *notes);

/* Ends the jobs that still run. */
void attacher_free(struct attacher *attacher);
