#include "record/counters/open.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Up to the hard limit, and beyond it with privilege. */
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

int counter_open_attr(const struct perf_event_attr *attr, struct open_site site)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (site.cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);

	for (;;) {
		struct perf_event_attr copy = *attr; /* the kernel may write to it */
		int fd = (int)syscall(SYS_perf_event_open, &copy,
				      site.cgroup_fd < 0 ? site.tid : site.cgroup_fd, site.cpu,
				      site.leader_fd, flags);
		int errnum = errno;

		if (fd >= 0)
			return fd;
		if (errnum != EMFILE || !raise_descriptor_limit())
			return -errnum;
	}
}

/* What an older kernel or a simple PMU may not know, in the order in which it is given up. */
enum nicety {
	NICETY_LOST_COUNT = 1 << 0,
	NICETY_KERNEL_SYMBOLS = 1 << 1,
	NICETY_HOST_ONLY = 1 << 2,
	NICETY_BRANCH_INDEX = 1 << 3,
	NICETY_WEIGHT_PARTS = 1 << 4
};

static unsigned niceties_of(const struct perf_event_attr *attr)
{
	return (attr->read_format & FORMAT_LOST ? NICETY_LOST_COUNT : 0) |
	       (attr->ksymbol ? NICETY_KERNEL_SYMBOLS : 0) | (attr->exclude_guest ? NICETY_HOST_ONLY : 0) |
	       (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? NICETY_BRANCH_INDEX : 0) |
	       (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? NICETY_WEIGHT_PARTS : 0);
}

/* Leaves in `attr` what it tried. `dropped` are some of the niceties that `asked` has. */
static int open_without(struct perf_event_attr *attr, const struct perf_event_attr *asked, unsigned dropped,
			struct open_site site)
{
	*attr = *asked;
	if (dropped & NICETY_LOST_COUNT)
		attr->read_format &= ~(uint64_t)FORMAT_LOST;
	if (dropped & NICETY_KERNEL_SYMBOLS)
		attr->ksymbol = false;
	if (dropped & NICETY_HOST_ONLY)
		attr->exclude_guest = false;
	if (dropped & NICETY_BRANCH_INDEX)
		attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_HW_INDEX;
	if (dropped & NICETY_WEIGHT_PARTS)
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	return counter_open_attr(attr, site);
}

/* A refusal does not say what it is about: IBS minds only exclude_guest. So what went before `last` is tried
 * again. */
static int open_with_most(struct perf_event_attr *attr, const struct perf_event_attr *asked, unsigned dropped,
			  unsigned last, struct open_site site)
{
	for (unsigned nicety = 1; nicety < last; nicety <<= 1) {
		int fd = dropped & nicety ? open_without(attr, asked, dropped & ~nicety, site) : -EINVAL;

		if (fd < 0)
			continue;
		close(fd);
		dropped &= ~nicety;
	}
	return open_without(attr, asked, dropped, site);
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

static int open_as_known(struct perf_event_attr *attr, struct perf_event_attr asked, struct open_site site)
{
	unsigned dropped = 0, last = 0;

	for (;;) {
		int fd = open_without(attr, &asked, dropped, site);
		unsigned left = niceties_of(&asked) & ~dropped;

		if (fd >= 0 && dropped != last) {
			close(fd);
			return open_with_most(attr, &asked, dropped, last, site);
		}
		if ((fd == -EINVAL || fd == -EOPNOTSUPP) && left) {
			last = left & -left;
			dropped |= last;
		} else if ((fd != -EACCES && fd != -EPERM) || !drop_kernel_frames(&asked)) {
			return fd;
		}
	}
}

static int open_as_precise(struct perf_event_attr *attr, struct perf_event_attr asked, struct open_site site)
{
	for (;; asked.precise_ip--) {
		int fd = open_as_known(attr, asked, site);

		if (fd >= 0 || !asked.precise_ip)
			return fd;
	}
}

/*
 * Before Linux 6.6, Arm's driver refuses a generic event that names its PMU. On one CPU a plain event finds
 * that CPU's PMU. One that follows a task would always get the first, so it takes the PMU's own code.
 */
static bool name_core_otherwise(const struct event_spec *event, struct open_site site,
				struct perf_event_attr *attr)
{
	uint32_t pmu_type = attr_is_generic(attr) ? attr->config >> PERF_PMU_TYPE_SHIFT : 0;

	if (!pmu_type || (site.cpu < 0 && !event->native_config))
		return false;
	attr->type = site.cpu < 0 ? pmu_type : attr->type;
	attr->config = site.cpu < 0 ? event->native_config : (uint32_t)attr->config;
	return true;
}

static int open_as_supported(struct counter *counter, const struct sampling *sampling, struct event_role role,
			     struct open_site site)
{
	const struct event_spec *event = &counter->event;
	struct perf_event_attr asked = sampling_attr(sampling, event, role);

	if (event->ignores_precision)
		asked.precise_ip = 0;
	else if (event->best_precision && !sampling->only_counts)
		asked.precise_ip = EVENT_MOST_PRECISE;
	if (asked.exclude_kernel || asked.exclude_user)
		asked.config2 |= event->privilege_filter;

	int fd = open_as_precise(&counter->attr, asked, site);

	return fd == -ENOENT && name_core_otherwise(event, site, &asked)
		       ? open_as_precise(&counter->attr, asked, site)
		       : fd;
}

static int open_as_permitted(struct counter *counter, const struct sampling *sampling, struct event_role role,
			     struct open_site site, bool *kernel_barred)
{
	int fd = open_as_supported(counter, sampling, role, site);

	if ((fd != -EACCES && fd != -EPERM) || counter->event.levels_given || sampling->kernel_only)
		return fd;
	event_limit_to_user(&counter->event);
	fd = open_as_supported(counter, sampling, role, site);
	/* Some PMUs cannot tell user space from the kernel, and then the permission is what lacks. */
	if (fd == -EINVAL && counter->attr.type > PERF_TYPE_BREAKPOINT) {
		counter->attr.exclude_kernel = false;
		return -EACCES;
	}
	*kernel_barred |= fd >= 0;
	return fd;
}

int counter_open_first(struct counter *counter, const struct sampling *sampling, struct event_role role,
		       struct open_site site, bool *kernel_barred)
{
	struct event_spec asked = counter->event;
	int fd = open_as_permitted(counter, sampling, role, site, kernel_barred);

	if (fd < 0)
		counter->event = asked;
	return fd;
}
