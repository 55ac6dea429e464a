/*
 * Asks a running process to start or stop naming its code, through its runtime's own socket: HotSpot to load
 * the Java agent, as jcmd does, and .NET to write its map and dump, as its diagnostics tools do.
 *
 * A failed attach costs only names. The work is done by a process that has taken on the target's user, so it
 * can do no more in the target's /tmp than the target could.
 */
#pragma once

#include <limits.h>

#include "timeline/jit/compilers.h"

/* Returns the Java agent's file and sets `path`, which is empty if it has none. Or returns -1. */
int attach_open_agent(char path[PATH_MAX]);

struct attach_request {
	enum jit_compiler compiler; /* HotSpot or .NET */
	int32_t pid;
	bool is_starting; /* so its socket may be yet to come */
	uint64_t started; /* on CLOCK_MONOTONIC, or 0 */
	bool stops;
};

/* The struct starts out zeroed. */
struct attacher {
	VECTOR(struct attach_job) jobs;
	u32_vector stopped; /* the pids that have confirmed it */
	bool has_complained[JIT_COMPILER_COUNT];
};

/* Does not wait. What goes wrong, now or later, is a note. */
MUST_USE struct error *attacher_start(struct attacher *attacher, struct attach_request request,
				      struct notes *notes);

/* Collects the jobs that are done, waiting at most so long for the others. */
void attacher_collect(struct attacher *attacher, int milliseconds, struct notes *notes);

/* Ends the jobs that still run. */
void attacher_end_jobs(struct attacher *attacher);

void attacher_free(struct attacher *attacher);
