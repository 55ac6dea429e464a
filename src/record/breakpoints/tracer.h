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

/* Where a process that is let on stops next. */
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

/* Before the command starts; of it alone, unless `with_tree`. */
MUST_USE struct error *tracer_take_command(struct tracer *tracer, bool with_tree);

/* Stops a process that has just called exec, if that is allowed and it is not seen to be under way. */
void tracer_catch(struct tracer *tracer, uint32_t pid);

bool tracer_holds_any(const struct tracer *tracer);

/* Whether the process stops after each system call, and so before it can run what it maps. */
bool tracer_follows_calls(const struct tracer *tracer, uint32_t pid);

/* Whether the process is held before any code but the first of the loader or the runtime has run. */
bool tracer_holds_at_start(const struct tracer *tracer, uint32_t pid);

/* Where the main thread of a process is held on its way into a system call; else 0. */
uint64_t tracer_calling_address(const struct tracer *tracer, uint32_t pid);

/* Lets all that are held go on. */
void tracer_resume(struct tracer *tracer, enum resume_mode (*mode_of)(void *context, uint32_t pid),
		   void *context);

/* Lets them go for good. */
void tracer_stop(struct tracer *tracer);
