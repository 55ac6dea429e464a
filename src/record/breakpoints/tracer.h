/*
 * Holds processes so that breakpoints are set before their code can run. It uses ptrace for nothing but
 * stopping: if sonde dies, they just go on. Signals and job control pass through.
 *
 * A traced program cannot gain privileges or be traced again, as debuggers and LeakSanitizer need. So only
 * --every-call traces the command's whole process tree throughout. Otherwise a process is caught once its
 * exec has begun, which is a race, and let go when the loader has done its work.
 */
#pragma once

#include "record/target/target.h"

/* Where a resumed process stops next. */
enum resume_mode {
	RESUME_SYSTEM_CALL,
	RESUME_FORK_OR_EXEC,
	RESUME_RELEASE
};

struct tracee {
	pid_t tid, pid;
	int status; /* of its stop, or 0 while it runs */
	enum resume_mode mode;
};

struct tracer {
	struct target *target; /* NULL once it has stopped */
	bool has_tree;
	VECTOR(struct tracee) tracees;
};

/* From then on target_has_ended() collects the stops. */
void tracer_start(struct tracer *tracer, struct target *target);

/* Traces the command before it starts. Its descendants are traced only if `with_tree` is set. */
MUST_USE struct error *tracer_take_command(struct tracer *tracer, bool with_tree);

/* Stops a process that has just called exec, if that is allowed and it is not seen to be under way. */
void tracer_catch(struct tracer *tracer, uint32_t pid);

bool tracer_holds_any(const struct tracer *tracer);

/* Returns whether the process stops after each system call, and so before it can run what it maps. */
bool tracer_follows_calls(const struct tracer *tracer, uint32_t pid);

/* Returns whether the process is held before any code but the first of the loader or the runtime has run. */
bool tracer_holds_at_start(const struct tracer *tracer, uint32_t pid);

/* Returns the address at which the main thread is held as it enters a system call, or 0. */
uint64_t tracer_calling_address(const struct tracer *tracer, uint32_t pid);

/* Resumes every tracee that is held. */
void tracer_resume(struct tracer *tracer, enum resume_mode (*mode_of)(void *context, uint32_t pid),
		   void *context);

/* Detaches from every tracee. */
void tracer_stop(struct tracer *tracer);
