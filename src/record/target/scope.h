/* What is to be monitored, other than a command that sonde starts: running tasks, a user's tasks, or CPUs. */
#pragma once

#include <sys/types.h>

#include "base/notes.h"
#include "base/vector.h"

enum scope_kind {
	SCOPE_COMMAND,
	SCOPE_TASKS, /* -p, -t */
	SCOPE_USER, /* -u */
	SCOPE_CPUS /* -a, -C, -G */
};

/* A zeroed scope stands for the command. With any other kind, a command only sets the duration. */
struct scope {
	enum scope_kind kind;
	u32_vector pids, tids; /* that were named */
	bool has_descendants; /* of `pids`, as far as they may be monitored */
	pid_t own_pid; /* sonde, which with its children is never among those */
	uid_t uid;
	u32_vector cpus; /* none for all */
};

static inline bool scope_attaches(const struct scope *scope)
{
	return scope->kind == SCOPE_TASKS || scope->kind == SCOPE_USER;
}

/* These parse the values of -p, -t, -u and -C. Each checks that what it names exists. */
MUST_USE struct error *scope_parse_tasks(struct scope *scope, const char *pids, const char *tids,
					 struct notes *notes);
MUST_USE struct error *scope_parse_user(struct scope *scope, const char *text);
MUST_USE struct error *scope_parse_cpus(struct scope *scope, const char *text);

/* Makes the descendants of `pids` part of the scope, with a note if some may not be monitored. */
MUST_USE struct error *scope_add_descendants(struct scope *scope, struct notes *notes);

/* These append what is in the scope now. A thread of -t brings its process, but not its siblings. */
MUST_USE struct error *scope_list_processes(const struct scope *scope, u32_vector *pids);
MUST_USE struct error *scope_list_threads(const struct scope *scope, u32_vector *tids);

/* Returns whether every process and thread that was named has exited. False if none was. */
bool scope_has_ended(const struct scope *scope);

void scope_free(struct scope *scope);
