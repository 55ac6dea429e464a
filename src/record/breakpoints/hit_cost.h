/* Measures what one hit of a breakpoint costs a thread on this machine, on a function of sonde's own. */
#pragma once

#include "format/perf_abi.h"

/* In nanoseconds; 0 if no breakpoint can be set. */
struct hit_costs {
	uint64_t breakpoint;
	/* How much more a return through a watchpoint costs, as under a hypervisor. */
	uint64_t watchpoint_extra;
};

/* `attr` is that of the slots. */
struct hit_costs hit_costs_measure(const struct perf_event_attr *attr);
