/* One call of perf_event_open, and the fallbacks for an older kernel or a simple PMU. */
#pragma once

#include "record/counters/counters.h"

struct open_args {
	int32_t tid, cpu; /* -1 for any */
	int leader_fd, cgroup_fd; /* or -1 */
};

/* These return a descriptor, or an errno negated. They raise the limit on descriptors as needed. */
int counter_open_attr(const struct perf_event_attr *attr, struct open_args args);

/* Tries the event on the calling thread, and closes it again. Returns 0 or the errno. */
int counter_probe(const struct perf_event_attr *attr);

/*
 * Opens a counter's first descriptor, and leaves in it the event and attr that the kernel took.
 * Sets `*kernel_barred` if that meant confining it to user space.
 */
int counter_open_first(struct counter *counter, const struct sampling *sampling, struct event_role role,
		       struct open_args args, bool *kernel_barred);

/*
 * Returns whether the process may have that many descriptors, once its limit is raised as far as it can be.
 */
bool descriptor_limit_allows(uint64_t count);
