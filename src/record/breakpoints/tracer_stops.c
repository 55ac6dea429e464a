/* The tracer's part in breakpoints that stop their threads; see record/breakpoints/stops.h. */
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/clock.h"
#include "base/remote_memory.h"
#include "record/breakpoints/tracer_internal.h"
#include "record/capture/guard.h"
#include "record/system/proc.h"
#include "record/system/program.h"

enum {
	MAX_ATTEMPTS = 64,
	SPIN_NANOSECONDS = 10000,
	NAP_NANOSECONDS = 20000,
	/* A SIGCONT can discard the signal, and a busy thread then runs on. */
	MAX_WAIT_NANOSECONDS = 2000000000
};

static struct guarded_process *find_guard(const struct tracer *tracer, pid_t pid)
{
	vector_for_each(process, &tracer->guarded)
		if (process->pid == pid)
			return process;
	return NULL;
}

/* A process can send SIGSTOP only with a code of 0 or less. */
static bool is_from_descriptor(const siginfo_t *info)
{
	return info->si_signo == SIGSTOP && info->si_code >= POLL_IN && info->si_code <= POLL_HUP;
}

bool tracer_is_at_breakpoint(pid_t tid, int status)
{
	siginfo_t info;

	return status >> 8 == SIGSTOP && !tracer_request(PTRACE_GETSIGINFO, tid, (uintptr_t)&info) &&
	       is_from_descriptor(&info);
}

bool tracer_has_breakpoint_queued(const struct tracer *tracer, const struct tracee *tracee)
{
	struct __ptrace_peeksiginfo_args next = { .nr = 1 };
	siginfo_t info;

	for (; find_guard(tracer, tracee->pid) && ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &next, &info) > 0;
	     next.off++)
		if (is_from_descriptor(&info))
			return true;
	return false;
}

/* The kernel has already attached a tracee's new thread or child, which is then one to wait for. */
static int seize(const struct tracer *tracer, pid_t tid)
{
	struct proc_status status;

	if (!tracer_request(PTRACE_SEIZE, tid, TRACER_OPTIONS) ||
	    (tid != tracer->target->pid && tracer_can_wait_for(tid)))
		return 0;
	return proc_read_status(tid, &status) && !status.ended ? EPERM : ESRCH;
}

void tracer_defer_suspension(const struct tracer *tracer, bool defers)
{
	sigset_t suspension;

	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	if (!tracer->target->command)
		pthread_sigmask(defers ? SIG_BLOCK : SIG_UNBLOCK, &suspension, NULL);
}

/* A thread that is not yet traced can make another meanwhile. */
struct error *tracer_take_process(struct tracer *tracer, uint32_t pid, int *errnum)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	bool has_new = true;

	TRY_ALLOC(vector_reserve(&tracer->guarded, tracer->guarded.count + 1));
	if (!find_guard(tracer, (pid_t)pid)) {
		int guard = guard_open((pid_t)pid);

		*errnum = guard < 0 && errno != ESRCH ? errno : 0;
		if (guard < 0)
			return NULL;
		tracer->guarded.items[tracer->guarded.count++] =
			(struct guarded_process){ (pid_t)pid, guard };
	}
	find_guard(tracer, (pid_t)pid)->is_given_back = false;
	tracer_defer_suspension(tracer, true);
	for (int attempt = 0; attempt < MAX_ATTEMPTS && has_new && !*errnum; attempt++) {
		has_new = false;
		tids.count = 0;
		TRY(proc_list_threads(pid, &tids));
		TRY_ALLOC(vector_reserve(&tracer->tracees, tracer->tracees.count + tids.count));
		vector_for_each(tid, &tids) {
			int failure = tracer_find(tracer, (pid_t)*tid) ? EEXIST : seize(tracer, (pid_t)*tid);

			*errnum = failure == EPERM ? failure : *errnum;
			has_new |= !failure;
			if (!failure)
				tracer->tracees.items[tracer->tracees.count++] =
					(struct tracee){ (pid_t)*tid, (pid_t)pid,
							 .mode = RESUME_FORK_OR_EXEC };
		}
	}
	return NULL;
}

void tracer_give_back(struct tracer *tracer, uint32_t pid)
{
	struct guarded_process *process = find_guard(tracer, (pid_t)pid);

	if (!process || process->is_given_back)
		return;
	process->is_given_back = true;
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->pid == (pid_t)pid && !tracee->status)
			tracer_request(PTRACE_INTERRUPT, tracee->tid, 0);
}

struct error *tracer_list_threads(const struct tracer *tracer, uint32_t pid, u32_vector *tids)
{
	vector_for_each(tracee, &tracer->tracees)
		TRY_ALLOC(tracee->pid != (pid_t)pid || !find_guard(tracer, tracee->pid) ||
			  vector_push(tids, tracee->tid));
	return NULL;
}

bool tracer_runs_any(const struct tracer *tracer, const u32_vector *pids)
{
	vector_for_each(tracee, &tracer->tracees)
		if (!tracee->status && u32_vector_has(pids, tracee->pid))
			return true;
	return false;
}

/* The thread may need this CPU to get to its stop. */
bool tracer_await(struct tracer *tracer, uint32_t tid, bool needs_whole_pass)
{
	bool was_held = tracer_holds(tracer, tid);
	uint64_t start = clock_now(CLOCK_MONOTONIC);
	struct proc_times times;

	while (tracer->target && tracer_find(tracer, (pid_t)tid) && !tracer_holds(tracer, tid) &&
	       !tracer_collect(tracer, (pid_t)tid)) {
		uint64_t waited = clock_now(CLOCK_MONOTONIC) - start;

		if (waited < SPIN_NANOSECONDS)
			continue;
		if (waited > MAX_WAIT_NANOSECONDS || !proc_read_times(tid, &times) ||
		    !strchr("RDt", times.state))
			break;
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NANOSECONDS }, NULL);
	}
	if (!tracer_holds(tracer, tid))
		return false;
	tracer_find(tracer, (pid_t)tid)->stays |= needs_whole_pass && !was_held;
	return true;
}

bool tracer_would_hinder(const struct tracer *tracer, uint32_t pid)
{
	struct __ptrace_syscall_info call;
	char name[PATH_MAX] = "", path[PATH_MAX + 32];

	if (!tracer_system_call(tracer, pid, &call))
		return false;
	if (call.entry.nr == SYS_ptrace)
		return call.entry.args[0] == PTRACE_TRACEME;
	if (call.entry.nr != SYS_execve)
		return false;
	remote_memory_read(remote_memory_of_task((int32_t)pid), call.entry.args[0], name, sizeof(name) - 1);
	snprintf(path, sizeof(path), "/proc/%u/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name);
	return program_changes_privileges(path);
}

static bool has_tracee(const struct tracer *tracer, pid_t pid)
{
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->pid == pid)
			return true;
	return false;
}

void tracer_forget_changes(struct tracer *tracer)
{
	for (size_t i = tracer->gone.count || !tracer->tracees.count ? tracer->guarded.count : 0; i--;) {
		struct guarded_process *process = &tracer->guarded.items[i];

		if (has_tracee(tracer, process->pid))
			continue;
		guard_dismiss(process->guard);
		*process = tracer->guarded.items[--tracer->guarded.count];
	}
	tracer->born.count = tracer->gone.count = 0;
}
