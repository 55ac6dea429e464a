/*
 * The recorder's model of who forked, called exec and exited. It has an entry for each thread id, and the
 * entry of a main thread stands for its process. Records come in any order within two passes, so an entry
 * holds the latest time of each kind of event. A reused id keeps its entry, and the data of the stages.
 *
 * Memory follows the tasks that exist. An EXIT record can be lost, so whenever the table has doubled, the
 * kernel is asked which tasks are gone. Those are dropped a few rounds later, when all their records have
 * come. The ancestors of a task stay for as long as the task does.
 */
#pragma once

#include "record/processes/sideband.h"

enum {
	TASK_MAX_ANCESTORS = 1000, /* reused ids can close a chain of parents into a loop */
	RECENT_TASKS = 64
};

/* What no record has told is 0. Times are on the recording's clock. */
struct tracked_task {
	int32_t tid, pid, parent_pid, parent_tid;
	uint64_t forked; /* also 0 if the task was running before the recording */
	uint64_t last_exec, exited;
	bool is_gone, is_kept;
	struct task_data *data;
};

/* A zeroed model is empty and ready. Only the thread that drains the ring buffers may use it. */
struct processes {
	MAP(struct tracked_task *) tasks; /* by tid */
	struct tracked_task *recent[RECENT_TASKS]; /* a cache in front of the map */
	size_t kept_count; /* after the last drop */
	unsigned rounds_until_drop; /* 0 while no task is marked as gone */
};

MUST_USE struct error *processes_apply(struct processes *processes, const struct sideband *sideband);
MUST_USE struct error *processes_end_round(struct processes *processes);

/* Returns NULL for an unknown id. The entry lasts at least until the end of the round. */
const struct tracked_task *processes_find(const struct processes *processes, int32_t tid);

/* Returns the process that forked this one, or NULL. */
const struct tracked_task *processes_parent(const struct processes *processes,
					    const struct tracked_task *task);

/* Appends the processes that still have a thread, unless `pids` has them. */
MUST_USE struct error *processes_list_running(const struct processes *processes, u32_vector *pids);

void processes_free(struct processes *processes);

/* Describes what a stage keeps for each thread or process. The address of the description is the key. */
struct task_data_type {
	size_t size;
	void (*destroy)(void *data); /* may be NULL */
};

/* Returns NULL if the task has no such data. */
void *task_data_get(const struct processes *processes, int32_t tid, const struct task_data_type *type);

/* Like task_data_get(), but adds zeroed data if there is none. Returns NULL without memory. */
MUST_USE void *task_data_put(struct processes *processes, int32_t tid, const struct task_data_type *type);

/* Removes the data of this type from every task. */
void task_data_clear(struct processes *processes, const struct task_data_type *type);
