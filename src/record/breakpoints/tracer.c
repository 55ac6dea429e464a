#include "record/breakpoints/tracer_internal.h"

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/system/proc.h"

enum {
	LEAVING_MILLISECONDS = 500 /* a thread can be too deep in the kernel to stop */
};

/* Returns the signal that a tracee was about to get, or 0. */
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
	    tracer_request(PTRACE_GETREGS, tid, (uintptr_t)&registers))
		return;
	if ((long)registers.rax == -EINTR && (long)registers.orig_rax >= 0 && registers.orig_rax != SYS_close)
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), restart_without_handler);
#else
	(void)tid;
	(void)status;
#endif
}

struct tracee *tracer_find(const struct tracer *tracer, pid_t tid)
{
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->tid == tid)
			return tracee;
	return NULL;
}

static void forget(struct tracer *tracer, struct tracee *tracee)
{
	if (!tracee)
		return;
	/* Without memory, the thread's descriptors stay open a while longer. */
	if (tracer->guarded.count && vector_reserve(&tracer->gone, tracer->gone.count + 1))
		tracer->gone.items[tracer->gone.count++] = tracee->tid;
	*tracee = tracer->tracees.items[--tracer->tracees.count];
}

static bool add_born(struct tracer *tracer, pid_t tid, int status)
{
	struct proc_status process;

	if (!proc_read_status(tid, &process) || !vector_reserve(&tracer->born, tracer->born.count + 1) ||
	    !vector_push(&tracer->tracees, (struct tracee){ tid, (pid_t)process.pid, status }))
		return false;
	tracer->born.items[tracer->born.count++] = *vector_last(&tracer->tracees);
	return true;
}

bool tracer_can_wait_for(pid_t tid)
{
	siginfo_t info;

	return !waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
}

/* The new thread or child is traced already, and would be left in its first stop if sonde let go now. */
static void note_birth(struct tracer *tracer, pid_t parent)
{
	unsigned long tid = 0;

	tracer->has_offspring = true;
	if (!tracer_request(PTRACE_GETEVENTMSG, parent, (uintptr_t)&tid) &&
	    !tracer_find(tracer, (pid_t)tid) && tracer_can_wait_for((pid_t)tid))
		add_born(tracer, (pid_t)tid, 0);
}

static void hold(struct tracer *tracer, pid_t tid, int status)
{
	struct tracee *tracee = tracer_find(tracer, tid);

	/* A breakpoint's signal is never passed on, so its stop counts as an interrupt. */
	if (tracer->guarded.count && tracer_is_at_breakpoint(tid, status))
		status = PTRACE_EVENT_STOP << 16 | W_STOPCODE(SIGTRAP);
	hide_waking(tid, status);
	if (tracee)
		tracee->status = status;
	else if (!add_born(tracer, tid, status))
		tracer_request(PTRACE_DETACH, tid, pending_signal(status));
	if (status >> 16 >= PTRACE_EVENT_FORK && status >> 16 <= PTRACE_EVENT_CLONE)
		note_birth(tracer, tid);
}

bool tracer_collect(struct tracer *tracer, pid_t which)
{
	int status;
	pid_t tid = waitpid(which, &status, WNOHANG | __WALL);

	if (tid > 0 && WIFSTOPPED(status))
		hold(tracer, tid, status);
	else if (tid)
		forget(tracer, tracer_find(tracer, tid > 0 ? tid : which));
	if (tid > 0 && tid == tracer->target->pid && !WIFSTOPPED(status)) {
		tracer->target->ended = true;
		tracer->target->wait_status = status;
	}
	return tid > 0;
}

static bool takes_all(const struct tracer *tracer)
{
	return tracer->has_tree || tracer->has_offspring || tracer->guarded.count;
}

/*
 * A tracee of the process tree can be known only by its first stop. Otherwise sonde's other children are left
 * alone.
 */
static void reap(void *context)
{
	struct tracer *tracer = context;

	for (size_t i = takes_all(tracer) ? 0 : tracer->tracees.count; i--;)
		tracer_collect(tracer, tracer->tracees.items[i].tid);
	while (takes_all(tracer) && tracer_collect(tracer, -1))
		continue;
	if (tracer->target->pid && !tracer->target->ended)
		tracer_collect(tracer, tracer->target->pid);
}

void tracer_start(struct tracer *tracer, struct target *target)
{
	tracer->target = target;
	target->reap = reap;
	target->reap_context = tracer;
}

struct error *tracer_take_command(struct tracer *tracer, bool with_tree)
{
	const struct target *target = tracer->target;

	TRY_ALLOC(vector_reserve(&tracer->tracees, 1));
	if (tracer_request(PTRACE_SEIZE, target->pid, TRACER_OPTIONS))
		return error_with_cure(
			error_system(errno, "cannot hold %s with ptrace, so its first calls may be missed",
				     target->command[0]),
			"allow ptrace, as with the sysctl kernel.yama.ptrace_scope=1");
	tracer->tracees.items[tracer->tracees.count++] = (struct tracee){ target->pid, target->pid };
	tracer->has_tree = with_tree;
	return NULL;
}

/* A sleeping process is past exec and the loader, and an interrupt could cut its system call short. */
static bool is_asleep(uint32_t pid)
{
	struct proc_times times;

	return !proc_read_times(pid, &times) || !strchr("RD", times.state);
}

/* An exec drops the list of robust futexes, and glibc registers one before it runs any of the program. */
static bool has_set_up_libc(uint32_t pid)
{
	void *list = NULL;
	size_t size;

	return !syscall(SYS_get_robust_list, pid, &list, &size) && list;
}

/* The exec has settled the privileges by the time that the kernel lets a tracer attach. */
void tracer_catch(struct tracer *tracer, uint32_t pid)
{
	if (!tracer->target || tracer_find(tracer, (pid_t)pid) || is_asleep(pid) || has_set_up_libc(pid) ||
	    !vector_reserve(&tracer->tracees, tracer->tracees.count + 1) ||
	    tracer_request(PTRACE_SEIZE, (pid_t)pid, TRACER_OPTIONS))
		return;
	tracer_request(PTRACE_INTERRUPT, (pid_t)pid, 0);
	tracer->tracees.items[tracer->tracees.count++] = (struct tracee){ (pid_t)pid, (pid_t)pid };
}

bool tracer_holds_any(const struct tracer *tracer)
{
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->status)
			return true;
	return false;
}

bool tracer_holds(const struct tracer *tracer, uint32_t tid)
{
	const struct tracee *tracee = tracer_find(tracer, (pid_t)tid);

	return tracee && tracee->status;
}

bool tracer_follows_calls(const struct tracer *tracer, uint32_t pid)
{
	vector_for_each(tracee, &tracer->tracees)
		if (tracee->pid == (pid_t)pid && tracee->mode == RESUME_SYSTEM_CALL)
			return true;
	return false;
}

/*
 * An exec clears the thread pointer, and every loader and runtime sets it before it calls the program's code.
 */
bool tracer_holds_at_start(const struct tracer *tracer, uint32_t pid)
{
	const struct tracee *tracee = tracer_find(tracer, (pid_t)pid);
	uint64_t pointer = 0;

	if (!tracee || !tracee->status)
		return false;
#ifdef __x86_64__
	pointer = ptrace(PTRACE_PEEKUSER, tracee->tid, offsetof(struct user, regs.fs_base), NULL);
#else
	if (ptrace(PTRACE_GETREGSET, tracee->tid, NT_ARM_TLS, &(struct iovec){ &pointer, sizeof(pointer) }))
		return false;
#endif
	return !pointer;
}

bool tracer_system_call(const struct tracer *tracer, uint32_t pid, struct __ptrace_syscall_info *call)
{
	const struct tracee *tracee = tracer_find(tracer, (pid_t)pid);

	return tracee && tracee->status && WSTOPSIG(tracee->status) == SYSTEM_CALL_STOP &&
	       ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(*call), call) > 0 &&
	       call->op == PTRACE_SYSCALL_INFO_ENTRY;
}

uint64_t tracer_calling_address(const struct tracer *tracer, uint32_t pid)
{
	struct __ptrace_syscall_info call;

	return tracer_system_call(tracer, pid, &call) ? call.instruction_pointer : 0;
}

/* A thread with a breakpoint's signal in its queue goes on only to stop for that. Returns whether it is let
 * go. */
static bool release(const struct tracer *tracer, const struct tracee *tracee, int status)
{
	bool must_stay = tracer_has_breakpoint_queued(tracer, tracee);

	return !tracer_request(must_stay ? PTRACE_CONT : PTRACE_DETACH, tracee->tid,
			       pending_signal(status)) &&
	       !must_stay;
}

void tracer_resume(struct tracer *tracer,
		   enum resume_mode (*mode_of)(void *context, const struct tracee *tracee), void *context)
{
	for (size_t i = tracer->tracees.count; i--;) {
		struct tracee *tracee = &tracer->tracees.items[i];
		int status = tracee->status;

		if (tracee->stays) {
			tracee->stays = false;
			continue;
		}
		tracee->status = 0;
		if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP) {
			tracer_request(PTRACE_LISTEN, tracee->tid, 0);
		} else if (status) {
			tracee->mode = mode_of(context, tracee);
			/*
			 * A tracee that was killed meanwhile must still be reaped, or its parent would never
			 * know.
			 */
			if (tracee->mode != RESUME_RELEASE)
				tracer_request(tracee->mode == RESUME_SYSTEM_CALL ? PTRACE_SYSCALL
										  : PTRACE_CONT,
					       tracee->tid, pending_signal(status));
			else if (release(tracer, tracee, status))
				forget(tracer, tracee);
		}
	}
}

/* Only a stopped tracee can be let go. */
static void release_stopped(struct tracer *tracer)
{
	for (size_t i = tracer->tracees.count; i--;) {
		struct tracee *tracee = &tracer->tracees.items[i];
		int status = tracee->status;

		tracee->status = 0;
		if (status ? release(tracer, tracee, status)
			   : tracer_request(PTRACE_INTERRUPT, tracee->tid, 0) != 0)
			forget(tracer, tracee);
	}
}

void tracer_stop(struct tracer *tracer)
{
	for (int waited = 0; tracer->target && waited < LEAVING_MILLISECONDS; waited++) {
		reap(tracer);
		if (!tracer->tracees.count)
			break;
		release_stopped(tracer);
		poll(NULL, 0, 1);
	}
	if (tracer->target) {
		tracer->target->reap = NULL;
		tracer_defer_suspension(tracer, false);
	}
	tracer->target = NULL;
	tracer_forget_changes(tracer);
	/* The guard of a thread that would not stop sends its signal. */
	vector_for_each(process, &tracer->guarded)
		close(process->guard);
	vector_free(&tracer->guarded);
	vector_free(&tracer->born);
	vector_free(&tracer->gone);
	vector_free(&tracer->tracees);
}
