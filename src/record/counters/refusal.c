#include "record/counters/refusal.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "base/privilege.h"

static long paranoid_needed(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_RAW)
		return -1;
	return attr->exclude_kernel && !(attr->sample_type & PERF_SAMPLE_PHYS_ADDR) ? 2 : 1;
}

bool refusal_is_about_task(const struct perf_event_attr *attr, long paranoid)
{
	return paranoid <= paranoid_needed(attr) || !geteuid();
}

static const char *what_takes_permission(const struct refusal *refusal, long needed)
{
	if (needed == 0)
		return " on whole CPUs";
	if (needed != 1)
		return "";
	return refusal->attr->exclude_kernel ? " with physical addresses" : " in the kernel";
}

static struct error *forbidden(const struct refusal *refusal)
{
	long needed = paranoid_needed(refusal->attr);
	int errnum = refusal->errnum;

	if (refusal->whole_cpu && needed > 0)
		needed = 0;
	/*
	 * The sysctl answers EACCES, but EPERM for raw data; container runtimes' filters answer EPERM or
	 * ENOSYS.
	 */
	if ((errnum == EACCES || needed < 0) && refusal->paranoid > needed)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "not allowed to %s %s%s: kernel.perf_event_paranoid is %ld",
						 refusal->attr->sample_type ? "sample" : "count",
						 refusal->event, what_takes_permission(refusal, needed),
						 refusal->paranoid),
				       "run `sudo sysctl kernel.perf_event_paranoid=%ld`, or %s", needed,
				       privilege_cure_for_paranoid(refusal->paranoid));
	if (errnum == EACCES && refusal->attached_thread)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "not allowed to monitor %d: it is another user's, or has "
						 "changed its privileges",
						 refusal->attached_thread),
				       "%s", privilege_cure(PRIVILEGE_PTRACE));
	return error_with_cure(
		error_system(errnum,
			     "perf_event_open is forbidden here, most likely by a container's seccomp "
			     "filter or a security module"),
		"allow that system call: `docker run --cap-add PERFMON` (or `--security-opt "
		"seccomp=unconfined`), or SystemCallFilter=perf_event_open in a systemd unit");
}

static struct error *bad_breakpoint(const struct refusal *refusal)
{
	return error_with_cure(
		error_system(refusal->errnum, "cannot set the breakpoint %s", refusal->event),
		refusal->errnum == ENOSPC
			? "the CPU has only a few, 4 on x86; use fewer, or end a debugger"
			: "its length must be 1, 2, 4 or 8 and divide its address, and x86 cannot watch "
			  "reads alone");
}

static struct error *unsupported(const struct refusal *refusal)
{
	const struct perf_event_attr *attr = refusal->attr;
	const char *event = refusal->event;
	int errnum = refusal->errnum;
	bool is_hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
	bool is_monotonic = !attr->use_clockid || attr->clockid == CLOCK_MONOTONIC ||
			    attr->clockid == CLOCK_MONOTONIC_RAW;

	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "this machine cannot record branches with %s", event),
			"-b, -j and --call-graph lbr take a hardware event and a CPU that keeps its "
			"last branches; for stacks use --call-graph auto");
	if (errnum == ENOENT && refusal->in_cgroup && !is_hardware)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "the kernel keeps no perf events for the cgroup of %s",
						 event),
				       "switch any controller on, as with `echo +pids > "
				       "/sys/fs/cgroup/cgroup.subtree_control`");
	if (attr->type == PERF_TYPE_BREAKPOINT && errnum != ENOENT)
		return bad_breakpoint(refusal);
	if (errnum == EINVAL && refusal->in_group)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "%s does not fit into its group", event),
			"a group needs one PMU with a counter for each member; split it, or add :W");
	if (errnum != ENOENT && attr->type > PERF_TYPE_BREAKPOINT && is_monotonic)
		return error_with_cure(
			error_system(errnum, "cannot sample %s", event),
			"its PMU may only count, or only on whole CPUs; try `sonde stat` or -a");
	if (errnum == EINVAL && !is_monotonic)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "the kernel cannot stamp %s with that clock", event),
			"use -k monotonic or -k monotonic_raw");
	if (is_hardware)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "this machine has no hardware counter for %s", event),
			"use the event cpu-clock, which works everywhere; a virtual machine needs its PMU "
			"switched on");
	return error_with_cure(
		error_system(errnum, "this kernel cannot sample %s", event),
		"try the event cpu-clock with no other options; sonde needs Linux 4.1 or later");
}

struct error *refusal_explain(const struct refusal *refusal)
{
	const struct perf_event_attr *attr = refusal->attr;
	const char *event = refusal->event;
	int errnum = refusal->errnum;

	switch (errnum) {
	case EACCES:
	case EPERM:
		if (attr->namespaces && errnum == EACCES)
			return error_with_cure(error_system(errnum, "cannot record namespaces"),
					       "leave out --namespaces, or %s",
					       privilege_cure(PRIVILEGE_PERFMON));
		return forbidden(refusal);
	case ENOSYS:
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "perf_event_open does not exist here"),
			"use a kernel with CONFIG_PERF_EVENTS, outside any emulator or sandbox; in a "
			"container, allow the call with `--cap-add PERFMON`");
	case ENOENT:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
		return unsupported(refusal);
	case ENOSPC:
		return bad_breakpoint(refusal);
	case EMFILE:
		return error_with_cure(error_system(errnum, "cannot open %s on every CPU", event),
				       "raise the hard limit `ulimit -Hn`, or record fewer events");
	case EOVERFLOW:
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "the kernel does not walk %u frames",
						 attr->sample_max_stack),
				       "ask for fewer, or raise the sysctl kernel.perf_event_max_stack");
	case EBUSY:
		return error_with_cure(
			error_system(errnum, "cannot open %s", event),
			"another profiler holds the counters; end it, or use the event cpu-clock");
	default:
		return error_system(errnum, "cannot open %s", event);
	}
}
