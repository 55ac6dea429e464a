/*
 * Holds the command and its descendants at every fork and exec, and at system calls while a library may yet
 * bring a watched function, so that breakpoints are set before the code can run. It uses ptrace for nothing
 * but stopping: if sonde dies, they just go on. Signals and job control pass through.
 */
#pragma once

#include "record/target/target.h"

struct tracee {
	pid_t tid, pid;
	int status; /* of its stop, or 0 while it runs */
};

/* Zeroed, it traces nothing. */
struct tracer {
	struct target *target;
	VECTOR(struct tracee) tracees;
};

/* Before the command starts; of it alone, unless `with_family`. Then target_has_ended() collects the stops.
 */
MUST_USE struct error *tracer_start(struct tracer *tracer, struct target *target, bool with_family);

bool tracer_holds_any(const struct tracer *tracer);

/* Lets all that are held go on. Those for which `needs_calls` holds stop again at their next system call. */
void tracer_resume(struct tracer *tracer, bool (*needs_calls)(void *context, uint32_t pid), void *context);

/* Lets them go for good. */
void tracer_stop(struct tracer *tracer);

/* Where the main thread of a process is held on its way into a system call; else 0. */
uint64_t tracer_calling_address(const struct tracer *tracer, uint32_t pid);
