/* perf_event_open answers with a bare errno. This turns it into a cause and a cure. */
#pragma once

#include "base/error.h"
#include "format/perf_abi.h"

struct refusal {
	int errnum;
	const char *event;
	const struct perf_event_attr *attr; /* the last one tried */
	long paranoid; /* the value of kernel.perf_event_paranoid */
	bool whole_cpu, in_group, in_cgroup;
	int32_t attached_thread; /* or 0 */
};

ERROR_RESULT struct error *refusal_explain(const struct refusal *refusal);

/* Whether any user may open `attr` on a task of their own, so that EACCES must be about whose task it is. */
bool refusal_is_about_task(const struct perf_event_attr *attr, long paranoid);
