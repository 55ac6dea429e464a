/* What tracer.c and tracer_stops.c share. */
#pragma once

#include <sys/ptrace.h>

#include "record/breakpoints/tracer.h"

enum {
	SYSTEM_CALL_STOP = SIGTRAP | 0x80,
	/* A process that is traced only while it is loaded is released before it can fork. */
	TRACER_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
			 PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE
};

static inline long tracer_request(int what, pid_t tid, uintptr_t data)
{
	return ptrace(what, tid, NULL, (void *)data);
}

struct tracee *tracer_find(const struct tracer *tracer, pid_t tid);

/* Returns whether it is a tracee or a child of sonde. */
bool tracer_can_wait_for(pid_t tid);

/* Takes what `which` has to report, as waitpid() means it. Returns false if there is nothing. */
bool tracer_collect(struct tracer *tracer, pid_t which);

/* Returns false unless the main thread is held as it enters a system call. */
bool tracer_system_call(const struct tracer *tracer, uint32_t pid, struct __ptrace_syscall_info *call);

/* Ctrl-Z stops a command with sonde. The target of -p would instead hang at its next hit. */
void tracer_defer_suspension(const struct tracer *tracer, bool defers);

/* These tell of a breakpoint's SIGSTOP: whether the held thread is about to get one, or has one queued. */
bool tracer_is_at_breakpoint(pid_t tid, int status);
bool tracer_has_breakpoint_queued(const struct tracer *tracer, const struct tracee *tracee);
