/* What running a command would come to. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Sets `real` to what the shell would run, with links resolved. */
bool program_find(const char *name, char real[PATH_MAX]);

/*
 * Whether this process would get another user, group or capabilities by it. The kernel then removes all
 * events.
 */
bool program_changes_privileges(const char *name);
