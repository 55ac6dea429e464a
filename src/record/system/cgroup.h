/* The directories of control groups, which the kernel takes in place of a process. */
#pragma once

#include "base/error.h"

/*
 * `name` ends at a comma, and is relative to the hierarchy that has perf's controller, or a path within it.
 */
MUST_USE struct error *cgroup_open(const char *name, int *fd);
