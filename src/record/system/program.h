/* Finds the file that a command would run, and what running it would change. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Sets `real` to what the shell would run, with links resolved. */
bool program_find(const char *name, char real[PATH_MAX]);

/* Whether the program would get another user, group or capabilities. The kernel then removes all events. */
bool program_changes_privileges(const char *name);
