#include "record/refusal.h"

#include <errno.h>
#include <time.h>

static struct error *forbidden(int errnum, const char *event, const struct perf_event_attr *attr,
			       long paranoid)
{
	long needed = attr->exclude_kernel ? 2 : 1;

	if (errnum == EACCES && paranoid > 1 && attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		return error_with_cure(
			error_new(
				ERROR_UNAVAILABLE,
				"not allowed to sample physical addresses: kernel.perf_event_paranoid is %ld",
				paranoid),
			"run sonde as root, or leave out --phys-data");
	/* The sysctl answers EACCES; container runtimes' filters answer EPERM or ENOSYS. */
	if (errnum == EACCES && paranoid > needed)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "not allowed to sample %s%s: kernel.perf_event_paranoid is %ld", event,
				  needed == 1 ? " in the kernel" : "", paranoid),
			"run `sudo sysctl kernel.perf_event_paranoid=%ld`, or run sonde as root", needed);
	return error_with_cure(
		error_system(errnum,
			     "perf_event_open is forbidden here, most likely by a container's seccomp "
			     "filter or a security module"),
		"allow that system call: `docker run --cap-add PERFMON` (or `--security-opt "
		"seccomp=unconfined`), "
		"or SystemCallFilter=perf_event_open in a systemd unit");
}

static struct error *unsupported(int errnum, const char *event, const struct perf_event_attr *attr)
{
	bool is_hardware = attr->type != PERF_TYPE_SOFTWARE;
	bool is_monotonic = attr->clockid == CLOCK_MONOTONIC || attr->clockid == CLOCK_MONOTONIC_RAW;

	if (errnum != ENOENT && attr->precise_ip && is_hardware)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "this machine cannot sample %s that precisely", event),
			"use :P for the best precision that it has");
	if (errnum == EINVAL && !is_monotonic)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "the kernel cannot stamp %s with that clock", event),
			"use -k monotonic or -k monotonic_raw");
	if (is_hardware)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "this machine has no hardware counter for %s", event),
			"use -e cpu-clock, which works everywhere; a virtual machine needs its PMU switched "
			"on");
	return error_with_cure(error_system(errnum, "this kernel cannot sample %s", event),
			       "try -e cpu-clock with no other options; sonde needs Linux 4.1 or later");
}

struct error *refusal_explain(int errnum, const char *event, const struct perf_event_attr *attr,
			      long paranoid)
{
	switch (errnum) {
	case EACCES:
	case EPERM:
		return forbidden(errnum, event, attr, paranoid);
	case ENOSYS:
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "perf_event_open does not exist here"),
			"use a kernel with CONFIG_PERF_EVENTS, outside any emulator or sandbox; in a "
			"container, allow the call with `--cap-add PERFMON`");
	case ENOENT:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
		return unsupported(errnum, event, attr);
	case EMFILE:
		return error_with_cure(error_system(errnum, "cannot open %s on every CPU", event),
				       "raise `ulimit -n`, or record fewer events");
	case EOVERFLOW:
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "the kernel does not walk %u frames",
						 attr->sample_max_stack),
				       "ask for fewer, or raise the sysctl kernel.perf_event_max_stack");
	case EBUSY:
		return error_with_cure(error_system(errnum, "cannot open %s", event),
				       "another profiler holds the counters; end it, or use -e cpu-clock");
	default:
		return error_system(errnum, "cannot open %s", event);
	}
}
