/*
 * What Arm's PMUs call the generic events in sysfs. Before Linux 6.6 a generic event cannot name one of these
 * PMUs, so an event that follows a task over several kinds of core needs each PMU's own code.
 */
#pragma once

#include "format/perf_abi.h"

/* Returns NULL for an event that has no common equivalent. */
const char *arm_event_name(const struct perf_event_attr *generic);
