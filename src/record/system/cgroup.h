/* The directories of control groups, which the kernel takes in place of a process. */
#pragma once

#include "base/error.h"

/*
 * `name` ends at a comma, and is relative to the hierarchy that has perf's controller, or a path within it.
 */
MUST_USE struct error *cgroup_open(const char *name, int *fd);

/* Visits each cgroup of that hierarchy, with the id that samples have and a path such as "/system.slice". */
MUST_USE struct error *cgroups_visit(void (*visit)(void *context, uint64_t id, const char *path),
				     void *context);
