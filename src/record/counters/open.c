#include "record/counters/open.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Raises the limit up to the hard limit, and beyond it with privilege. */
static bool raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return false;
	if (limit.rlim_cur == limit.rlim_max)
		limit.rlim_max *= 2;
	limit.rlim_cur = limit.rlim_max;
	return limit.rlim_max && !setrlimit(RLIMIT_NOFILE, &limit);
}

bool descriptor_limit_allows(uint64_t count)
{
	struct rlimit limit;

	while (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < count)
		if (!raise_descriptor_limit())
			return false;
	return true;
}

int counter_open_attr(const struct perf_event_attr *attr, struct open_args args)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (args.cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);

	for (;;) {
		struct perf_event_attr copy = *attr; /* the kernel may write to it */
		int fd = (int)syscall(SYS_perf_event_open, &copy,
				      args.cgroup_fd < 0 ? args.tid : args.cgroup_fd, args.cpu,
				      args.leader_fd, flags);
		int errnum = errno;

		if (fd >= 0)
			return fd;
		if (errnum != EMFILE || !raise_descriptor_limit())
			return -errnum;
	}
}

int counter_probe(const struct perf_event_attr *attr)
{
	int fd = counter_open_attr(attr, (struct open_args){ 0, -1, -1, -1 });

	if (fd >= 0)
		close(fd);
	return fd < 0 ? -fd : 0;
}

/* The features that an older kernel or a simple PMU may lack, in the order in which they are dropped. */
enum optional_feature {
	OPTIONAL_LOST_COUNT = 1 << 0,
	OPTIONAL_KERNEL_SYMBOLS = 1 << 1,
	OPTIONAL_HOST_ONLY = 1 << 2,
	OPTIONAL_BRANCH_INDEX = 1 << 3,
	OPTIONAL_WEIGHT_PARTS = 1 << 4,
	OPTIONAL_REMOVAL_AT_EXEC = 1 << 5
};

static unsigned optional_features_of(const struct perf_event_attr *attr)
{
	return (attr->read_format & FORMAT_LOST ? OPTIONAL_LOST_COUNT : 0) |
	       (attr->ksymbol ? OPTIONAL_KERNEL_SYMBOLS : 0) |
	       (attr->exclude_guest ? OPTIONAL_HOST_ONLY : 0) |
	       (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? OPTIONAL_BRANCH_INDEX : 0) |
	       (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? OPTIONAL_WEIGHT_PARTS : 0) |
	       (attr->remove_on_exec ? OPTIONAL_REMOVAL_AT_EXEC : 0);
}

/* Leaves in `attr` what it tried. `dropped` are some of the optional features that `asked` has. */
static int open_without(struct perf_event_attr *attr, const struct perf_event_attr *asked, unsigned dropped,
			struct open_args args)
{
	*attr = *asked;
	if (dropped & OPTIONAL_LOST_COUNT)
		attr->read_format &= ~(uint64_t)FORMAT_LOST;
	if (dropped & OPTIONAL_KERNEL_SYMBOLS)
		attr->ksymbol = false;
	if (dropped & OPTIONAL_HOST_ONLY)
		attr->exclude_guest = false;
	if (dropped & OPTIONAL_BRANCH_INDEX)
		attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_HW_INDEX;
	if (dropped & OPTIONAL_WEIGHT_PARTS)
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	if (dropped & OPTIONAL_REMOVAL_AT_EXEC)
		attr->remove_on_exec = false;
	return counter_open_attr(attr, args);
}

/*
 * A refusal does not name its cause: IBS minds only exclude_guest. So each feature that was dropped before
 * `last` is tried again.
 */
static int open_with_max_features(struct perf_event_attr *attr, const struct perf_event_attr *asked,
				  unsigned dropped, unsigned last, struct open_args args)
{
	for (unsigned feature = 1; feature < last; feature <<= 1) {
		int fd = dropped & feature ? open_without(attr, asked, dropped & ~feature, args) : -EINVAL;

		if (fd < 0)
			continue;
		close(fd);
		dropped &= ~feature;
	}
	return open_without(attr, asked, dropped, args);
}

/* Recent kernels refuse an ordinary user even the empty kernel part of a user-only event's stacks. */
static bool drop_kernel_frames(struct perf_event_attr *attr)
{
	if (!attr->exclude_kernel || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
	    attr->exclude_callchain_kernel)
		return false;
	attr->exclude_callchain_kernel = true;
	return true;
}

static int open_as_known(struct perf_event_attr *attr, struct perf_event_attr asked, struct open_args args)
{
	unsigned dropped = 0, last = 0;

	for (;;) {
		int fd = open_without(attr, &asked, dropped, args);
		unsigned left = optional_features_of(&asked) & ~dropped;

		if (fd >= 0 && dropped != last) {
			close(fd);
			return open_with_max_features(attr, &asked, dropped, last, args);
		}
		if ((fd == -EINVAL || fd == -EOPNOTSUPP) && left) {
			last = left & -left;
			dropped |= last;
		} else if ((fd != -EACCES && fd != -EPERM) || !drop_kernel_frames(&asked)) {
			return fd;
		}
	}
}

static int open_as_precise(struct perf_event_attr *attr, struct perf_event_attr asked, struct open_args args)
{
	for (;; asked.precise_ip--) {
		int fd = open_as_known(attr, asked, args);

		if (fd >= 0 || !asked.precise_ip)
			return fd;
	}
}

/*
 * Before Linux 6.6, Arm's driver refuses a generic event that names its PMU. On one CPU a plain event finds
 * that CPU's PMU. One that follows a task would always get the first, so it takes the PMU's own code.
 */
static bool name_core_otherwise(const struct event_spec *event, struct open_args args,
				struct perf_event_attr *attr)
{
	uint32_t pmu_type = attr_is_generic(attr) ? attr->config >> PERF_PMU_TYPE_SHIFT : 0;

	if (!pmu_type || (args.cpu < 0 && !event->native_config))
		return false;
	attr->type = args.cpu < 0 ? pmu_type : attr->type;
	attr->config = args.cpu < 0 ? event->native_config : (uint32_t)attr->config;
	return true;
}

static int open_as_supported(struct counter *counter, const struct sampling *sampling, struct event_role role,
			     struct open_args args)
{
	const struct event_spec *event = &counter->event;
	struct perf_event_attr asked = sampling_attr(sampling, event, role);

	if (event->ignores_precision)
		asked.precise_ip = 0;
	else if (event->best_precision && !sampling->only_counts)
		asked.precise_ip = EVENT_MAX_PRECISE;
	if (asked.exclude_kernel || asked.exclude_user)
		asked.config2 |= event->privilege_filter;

	int fd = open_as_precise(&counter->attr, asked, args);

	return fd == -ENOENT && name_core_otherwise(event, args, &asked)
		       ? open_as_precise(&counter->attr, asked, args)
		       : fd;
}

static int open_as_permitted(struct counter *counter, const struct sampling *sampling, struct event_role role,
			     struct open_args args, bool *kernel_barred)
{
	int fd = open_as_supported(counter, sampling, role, args);

	if ((fd != -EACCES && fd != -EPERM) || counter->event.levels_given || sampling->kernel_only)
		return fd;
	event_limit_to_user(&counter->event);
	fd = open_as_supported(counter, sampling, role, args);
	/* Some PMUs cannot tell user space from the kernel, and then the permission is what lacks. */
	if (fd == -EINVAL && counter->attr.type > PERF_TYPE_BREAKPOINT) {
		counter->attr.exclude_kernel = false;
		return -EACCES;
	}
	*kernel_barred |= fd >= 0;
	return fd;
}

int counter_open_first(struct counter *counter, const struct sampling *sampling, struct event_role role,
		       struct open_args args, bool *kernel_barred)
{
	struct event_spec asked = counter->event;
	int fd = open_as_permitted(counter, sampling, role, args, kernel_barred);

	if (fd < 0)
		counter->event = asked;
	return fd;
}
