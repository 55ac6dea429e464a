#include "record/system/priority.h"

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	BEST_NICE = -20,
	MIN_SLICE_NANOSECONDS = 100000,
	NICE_LIMIT_BASE = 20 /* RLIMIT_NICE counts down from this value */
};

bool priority_raise(void)
{
	struct rlimit limit;

	if (getpriority(PRIO_PROCESS, 0))
		return false;
	if (!setpriority(PRIO_PROCESS, 0, BEST_NICE))
		return true;
	return !getrlimit(RLIMIT_NICE, &limit) && limit.rlim_cur > NICE_LIMIT_BASE &&
	       !setpriority(PRIO_PROCESS, 0, NICE_LIMIT_BASE - (int)limit.rlim_cur);
}

void priority_restore(void)
{
	setpriority(PRIO_PROCESS, 0, 0);
}

void priority_shorten_slice(void)
{
	/* The kernel's struct sched_attr, whose header clashes with libc's. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return;
	attr.runtime = MIN_SLICE_NANOSECONDS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

bool priority_pin(pthread_t thread, unsigned cpu)
{
	cpu_set_t *set = CPU_ALLOC(cpu + 1);
	size_t size = CPU_ALLOC_SIZE(cpu + 1);
	bool is_pinned = false;

	if (set) {
		CPU_ZERO_S(size, set);
		CPU_SET_S(cpu, size, set);
		is_pinned = !pthread_setaffinity_np(thread, size, set);
		CPU_FREE(set);
	}
	return is_pinned;
}

bool priority_make_real_time(pthread_t thread)
{
	/* The lowest priority leaves the user's own real-time threads alone. */
	return !pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){ 1 });
}

void priority_let_run(pthread_t thread)
{
	int cpu = sched_getcpu();

	pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){ 0 });
	if (cpu >= 0)
		priority_pin(thread, cpu);
}

bool priority_is_real_time(pid_t tid)
{
	int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;

	return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}
