/*
 * What a thread was called, and which address space its process had, at a given time.
 *
 * An exit changes nothing: the kernel samples a task after its EXIT record, and threads outlive their main
 * thread. A pid or tid gets a new life at the next FORK that gives it out.
 *
 * Zeroed, it is empty and ready. Changes come in order of time. Any number of threads may search while none
 * makes one.
 */
#pragma once

#include "timeline/space.h"

/* From `since` on, until the next change. */
struct task_change {
	uint64_t since;
	int32_t pid; /* for a thread */
	uint32_t comm; /* for a thread; NO_ID if it is not known */
	struct space *space; /* for a process */
};

typedef VECTOR(struct task_change) task_changes;

struct tasks {
	MAP(task_changes) threads, processes;
	VECTOR(struct space *) spaces;
	struct interner comms;
	struct arena fork_indexes;
};

struct task_state {
	const char *comm; /* NULL if the recording does not say; see task_name() */
	uint32_t comm_id; /* or NO_ID */
	struct space *space; /* NULL if the recording has nothing on the process */
	struct lifetime valid;
};

struct task_state tasks_find(const struct tasks *tasks, int32_t pid, int32_t tid, uint64_t time);

MUST_USE struct error *tasks_set_comm(struct tasks *tasks, int32_t pid, int32_t tid, const char *comm,
				      uint64_t time);

/*
 * `inherits` is false for the FORK records that a tool synthesizes for processes that were already running.
 */
MUST_USE struct error *tasks_fork(struct tasks *tasks, const struct task_record *fork, bool inherits,
				  uint64_t time);

/* Gives the process an empty address space from `time` on. */
MUST_USE struct error *tasks_new_space(struct tasks *tasks, int32_t pid, uint64_t time, struct space **space);

void tasks_free(struct tasks *tasks);

enum {
	TASK_NAME_SIZE = 16
};

/* `comm`, or without one perf's stand-in: ":TID", written into `scratch`. */
const char *task_name(const char *comm, int32_t tid, char scratch[TASK_NAME_SIZE]);
