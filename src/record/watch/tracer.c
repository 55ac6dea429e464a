#include "record/watch/tracer.h"

#include <errno.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "record/system/proc.h"

enum {
	SYSTEM_CALL_STOP = SIGTRAP | 0x80,
	LEAVING_MILLISECONDS = 500 /* a thread can be too deep in the kernel to stop */
};

static long request(int what, pid_t tid, uintptr_t data)
{
	return ptrace(what, tid, NULL, (void *)data);
}

/* The signal that a tracee was about to get, or 0. */
static int pending_signal(int status)
{
	return status >> 16 || WSTOPSIG(status) == SYSTEM_CALL_STOP ? 0 : WSTOPSIG(status);
}

/*
 * A signal that would be ignored still wakes a tracee, and so does an interrupt. Calls like epoll_wait would
 * then fail with EINTR. This has the kernel repeat them unless a handler runs, as it does for poll.
 */
static void hide_waking(pid_t tid, int status)
{
#ifdef __x86_64__
	const long restart_without_handler = -514;
	int signal = pending_signal(status);
	bool is_job_control = signal >= SIGCONT && signal <= SIGTTOU;
	struct user_regs_struct registers;

	if ((signal ? is_job_control : status >> 8 != (PTRACE_EVENT_STOP << 8 | SIGTRAP)) ||
	    request(PTRACE_GETREGS, tid, (uintptr_t)&registers))
		return;
	if ((long)registers.rax == -EINTR && (long)registers.orig_rax >= 0 && registers.orig_rax != SYS_close)
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), restart_without_handler);
#else
	(void)tid;
	(void)status;
#endif
}

static struct tracee *find(const struct tracer *tracer, pid_t tid)
{
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->tid == tid)
			return tracee;
	return NULL;
}

static void forget(struct tracer *tracer, struct tracee *tracee)
{
	if (tracee)
		*tracee = tracer->tracees.items[--tracer->tracees.count];
}

static void hold(struct tracer *tracer, pid_t tid, int status)
{
	struct tracee *tracee = find(tracer, tid);
	struct proc_status process;

	hide_waking(tid, status);
	if (tracee)
		tracee->status = status;
	else if (!proc_read_status(tid, &process) ||
		 !vector_push(&tracer->tracees, (struct tracee){ tid, (pid_t)process.pid, status }))
		request(PTRACE_DETACH, tid, pending_signal(status));
}

static void reap(void *context)
{
	struct tracer *tracer = context;
	int status;

	for (pid_t tid; (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			hold(tracer, tid, status);
			continue;
		}
		forget(tracer, find(tracer, tid));
		if (tid == tracer->target->pid) {
			tracer->target->ended = true;
			tracer->target->wait_status = status;
		}
	}
}

struct error *tracer_start(struct tracer *tracer, struct target *target, bool with_family)
{
	uintptr_t family = with_family ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE : 0;

	TRY_ALLOC(vector_reserve(&tracer->tracees, 1));
	if (request(PTRACE_SEIZE, target->pid, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | family))
		return error_with_cure(
			error_system(errno, "cannot hold %s with ptrace, so its first calls may be missed",
				     target->command[0]),
			"allow ptrace, as with the sysctl kernel.yama.ptrace_scope=1");
	tracer->tracees.items[tracer->tracees.count++] = (struct tracee){ target->pid, target->pid };
	tracer->target = target;
	target->reap = reap;
	target->reap_context = tracer;
	return NULL;
}

bool tracer_holds_any(const struct tracer *tracer)
{
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->status)
			return true;
	return false;
}

uint64_t tracer_calling_address(const struct tracer *tracer, uint32_t pid)
{
	const struct tracee *tracee = find(tracer, (pid_t)pid);
	struct __ptrace_syscall_info call;

	if (!tracee || !tracee->status || WSTOPSIG(tracee->status) != SYSTEM_CALL_STOP ||
	    ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(call), &call) <= 0)
		return 0;
	return call.op == PTRACE_SYSCALL_INFO_ENTRY ? call.instruction_pointer : 0;
}

void tracer_resume(struct tracer *tracer, bool (*needs_calls)(void *context, uint32_t pid), void *context)
{
	vector_for_each(tracee, &tracer->tracees) {
		int status = tracee->status;

		if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
			request(PTRACE_LISTEN, tracee->tid, 0);
		else if (status)
			request(needs_calls(context, tracee->pid) ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid,
				pending_signal(status));
		tracee->status = 0;
	}
}

/* Only a stopped tracee can be let go. */
static void release_stopped(struct tracer *tracer)
{
	for (size_t i = tracer->tracees.count; i--;) {
		struct tracee *tracee = &tracer->tracees.items[i];

		if (tracee->status)
			request(PTRACE_DETACH, tracee->tid, pending_signal(tracee->status));
		if (tracee->status || request(PTRACE_INTERRUPT, tracee->tid, 0))
			forget(tracer, tracee);
	}
}

void tracer_stop(struct tracer *tracer)
{
	/* A child that was born last shows itself only by its first stop. */
	for (int waited = 0; tracer->target && waited < LEAVING_MILLISECONDS; waited++) {
		reap(tracer);
		if (!tracer->tracees.count)
			break;
		release_stopped(tracer);
		poll(NULL, 0, 1);
	}
	if (tracer->target)
		tracer->target->reap = NULL;
	tracer->target = NULL;
	vector_free(&tracer->tracees);
}
