/*
 * Holds processes so that breakpoints are set before their code can run. It uses ptrace for nothing but
 * stopping: if sonde dies, they just go on. Signals and job control pass through.
 *
 * A traced program cannot gain privileges or be traced again, as debuggers and LeakSanitizer need. So only
 * --every-call traces the command's whole process tree throughout. Otherwise a process is caught once its
 * exec has begun, which is a race, and let go when the loader has done its work, unless its
 * breakpoints are to stop it; see record/breakpoints/stops.h.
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
	bool stays; /* the next tracer_resume() leaves it held */
};

struct guarded_process {
	pid_t pid;
	int guard; /* see record/capture/guard.h */
	bool is_given_back;
};

struct tracer {
	struct target *target; /* NULL once it has stopped */
	bool has_tree;
	bool has_offspring; /* some tracee has made a thread or child, which is traced too */
	VECTOR(struct tracee) tracees;

	VECTOR(struct guarded_process) guarded;
	VECTOR(struct tracee) born; /* these two since tracer_forget_changes() */
	u32_vector gone;
};

/* From then on target_has_ended() collects the stops. */
void tracer_start(struct tracer *tracer, struct target *target);

/* Traces the command before it starts. Its descendants are traced only if `with_tree` is set. */
MUST_USE struct error *tracer_take_command(struct tracer *tracer, bool with_tree);

/* Stops a process that has just called exec, if that is allowed and it is not seen to be under way. */
void tracer_catch(struct tracer *tracer, uint32_t pid);

bool tracer_holds_any(const struct tracer *tracer);

/* Returns whether the thread is held. */
bool tracer_holds(const struct tracer *tracer, uint32_t tid);

/* Returns whether the process stops after each system call, and so before it can run what it maps. */
bool tracer_follows_calls(const struct tracer *tracer, uint32_t pid);

/* Returns whether the process is held before any code but the first of the loader or the runtime has run. */
bool tracer_holds_at_start(const struct tracer *tracer, uint32_t pid);

/* Returns the address at which the main thread is held as it enters a system call, or 0. */
uint64_t tracer_calling_address(const struct tracer *tracer, uint32_t pid);

/* Resumes every tracee that is held. */
void tracer_resume(struct tracer *tracer,
		   enum resume_mode (*mode_of)(void *context, const struct tracee *tracee), void *context);

/* Detaches from every tracee. */
void tracer_stop(struct tracer *tracer);

/* The rest is for breakpoints that stop their threads, and is in tracer_stops.c. */

/* Traces all threads of a process, and guards it. Sets `*errnum` if that is not allowed. */
MUST_USE struct error *tracer_take_process(struct tracer *tracer, uint32_t pid, int *errnum);

/* Has the threads of such a process stop once, so that tracer_resume() can release them. */
void tracer_give_back(struct tracer *tracer, uint32_t pid);

/* Appends the traced threads of a process. */
MUST_USE struct error *tracer_list_threads(const struct tracer *tracer, uint32_t pid, u32_vector *tids);

/* Returns whether some traced thread of those processes is not held. */
bool tracer_runs_any(const struct tracer *tracer, const u32_vector *pids);

/*
 * Waits for a thread that has a stop on its way, and returns whether it is held. With `needs_whole_pass`, one
 * that stops only now is held for another pass, since the hits of this one are paired only up to its start.
 */
bool tracer_await(struct tracer *tracer, uint32_t tid, bool needs_whole_pass);

/* Returns whether the main thread is held at a system call that would not work as it does untraced. */
bool tracer_would_hinder(const struct tracer *tracer, uint32_t pid);

/* Empties `born` and `gone`, and dismisses the guards of the processes that are no longer traced. */
void tracer_forget_changes(struct tracer *tracer);
