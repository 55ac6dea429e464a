/*
 * A seccomp filter may kill the program for a system call that only this library makes. So the library keeps
 * a copy of each filter that is installed through libc, and runs them all before any call of its own.
 *
 * A filter outlasts an exec, but the copy does not. If it could harm the next program, the control page says
 * so, and from then on no process that starts under a filter joins the recording.
 */
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/socket.h>

#include "agent.h"

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

enum {
	MAX_FILTERS = 64,
	MAX_INSTRUCTIONS = 32768 /* in all, as the kernel has it for a thread */
};

static struct sock_filter instructions[MAX_INSTRUCTIONS];
static const struct sock_filter *filters[MAX_FILTERS];
static size_t filter_count, instruction_count;

/* The kernel has checked the filter. An instruction that filters hardly use counts as fatal. */
static uint32_t run(const struct sock_filter *at, const struct seccomp_data *call)
{
	for (uint32_t value = 0;; at++) {
		switch (at->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&value, (const char *)call + at->k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND:
			value &= at->k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += value == at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += value > at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += value >= at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JSET:
			at += value & at->k ? at->jt : at->jf;
			break;
		case BPF_JMP:
			at += at->k;
			break;
		case BPF_RET:
			return at->k & SECCOMP_RET_ACTION_FULL;
		default:
			return SECCOMP_RET_KILL_PROCESS;
		}
	}
}

bool seccomp_tolerates(long number, const long arguments[6])
{
	size_t count = LOAD(filter_count);

	if (LIKELY(!count))
		return true;
	if (count > MAX_FILTERS)
		return false;

	struct seccomp_data call = { (int)number, OWN_ARCH };

	memcpy(call.args, arguments, sizeof(call.args));
	for (size_t i = 0; i < count; i++) {
		const struct sock_filter *filter = __atomic_load_n(&filters[i], __ATOMIC_ACQUIRE);
		uint32_t action = filter ? run(filter, &call) : SECCOMP_RET_KILL_PROCESS;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_ERRNO)
			return false;
	}
	return true;
}

/* These are the library's calls that the loader does not make too. */
static bool tolerates_next_program(void)
{
	static const short numbers[] = { SYS_memfd_create, SYS_ftruncate,      SYS_fcntl,
					 SYS_prlimit64,	   SYS_madvise,	       SYS_sendmsg,
					 SYS_getpid,	   SYS_gettid,	       SYS_futex,
					 SYS_nanosleep,	   SYS_rt_sigprocmask, SYS_process_vm_readv };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!seccomp_tolerates(numbers[i], (const long[6]){ 0 }))
			return false;
	return seccomp_tolerates(SYS_socket,
				 (const long[6]){ AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK });
}

/* A filter without a copy tolerates nothing. The strict mode has none, and even takes the clock away. */
static void add_filter(bool is_strict, const struct sock_fprog *program)
{
	size_t index = __atomic_fetch_add(&filter_count, 1, __ATOMIC_RELAXED);
	struct heap_control *control = channel_control();

	if (is_strict) {
		channel_leave();
		return;
	}

	size_t start = __atomic_fetch_add(&instruction_count, program->len, __ATOMIC_RELAXED);

	if (index < MAX_FILTERS && start + program->len <= MAX_INSTRUCTIONS) {
		memcpy(instructions + start, program->filter, program->len * sizeof(*instructions));
		__atomic_store_n(&filters[index], instructions + start, __ATOMIC_RELEASE);
	}
	if (control && !tolerates_next_program())
		STORE(control->has_harmful_filter, true);
}

bool seccomp_is_absent(void)
{
	static const char line[] = "\nSeccomp:\t0";
	long fd = SYSTEM_CALL(openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
	char text[4096];

	if (fd < 0)
		return false;

	long size = SYSTEM_CALL(read, fd, text, sizeof(text));

	SYSTEM_CALL(close, fd);
	return size > 0 && memmem(text, size, line, sizeof(line) - 1);
}

/* Both functions are variadic to their callers, which makes no difference on these machines. */
EXPORTED int prctl(int option, long a, long b, long c, long d);
EXPORTED long own_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

int prctl(int option, long a, long b, long c, long d)
{
	if (!agent_start())
		return -1;
	if (option != PR_SET_SECCOMP)
		return next.prctl(option, a, b, c, d);

	int result = next.prctl(option, a, b, c, d);

	if (!result)
		add_filter(a == SECCOMP_MODE_STRICT, (const struct sock_fprog *)b);
	return result;
}

long own_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	bool by_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;

	if (!agent_start())
		return -1;
	if (LIKELY(!by_prctl && (number != SYS_seccomp || (unsigned)a > SECCOMP_SET_MODE_FILTER)))
		return next.syscall(number, a, b, c, d, e, f);

	long result = next.syscall(number, a, b, c, d, e, f);

	if (result >= 0)
		add_filter(by_prctl ? b == SECCOMP_MODE_STRICT : (unsigned)a == SECCOMP_SET_MODE_STRICT,
			   (const struct sock_fprog *)c);
	return result;
}
