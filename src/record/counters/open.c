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

/* Gives up the newest thing that an older kernel or a simple PMU may not know. */
static bool drop_a_nicety(struct perf_event_attr *attr)
{
	if (attr->read_format & FORMAT_LOST)
		attr->read_format &= ~(uint64_t)FORMAT_LOST;
	else if (attr->ksymbol)
		attr->ksymbol = false;
	else if (attr->exclude_guest)
		attr->exclude_guest = false;
	else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_HW_INDEX;
	else if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	else
		return false;
	return true;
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

static bool ask_for_less(struct perf_event_attr *attr, int errnum)
{
	if (errnum == EACCES || errnum == EPERM)
		return drop_kernel_frames(attr);
	return (errnum == EINVAL || errnum == EOPNOTSUPP) && drop_a_nicety(attr);
}

static int open_as_supported(struct counter *counter, const struct sampling *sampling, struct event_role role,
			     struct open_site site)
{
	struct perf_event_attr asked = sampling_attr(sampling, &counter->event, role);
	int fd;

	if (counter->event.best_precision && !sampling->only_counts)
		asked.precise_ip = EVENT_MOST_PRECISE;
	for (;; asked.precise_ip--) {
		counter->attr = asked;
		do
			fd = counter_open_attr(&counter->attr, site);
		while (fd < 0 && ask_for_less(&counter->attr, -fd));
		if (fd >= 0 || !asked.precise_ip)
			return fd;
	}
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
