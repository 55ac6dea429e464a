/* Measures what one hit of a breakpoint costs a thread on this machine, on a function of sonde's own. */
#pragma once

#include "format/perf_abi.h"

/* `attr` is that of the slots. Returns nanoseconds, or 0 if no breakpoint can be set. */
uint64_t hit_cost_measure(const struct perf_event_attr *attr);
