/* Opens a recording's events, with the best default event and the best stacks that the machine allows. */
#pragma once

#include "record/counters/request.h"

/* The request may have no events; the default is then for `cgroup`, which may be NULL. */
MUST_USE struct error *counters_open_best(struct counters *counters, struct counter_request request,
					  const char *cgroup, struct notes *notes);
