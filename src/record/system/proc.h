/* The tasks in /proc. Any of them can vanish at any moment, which is never an error. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/vector.h"

struct proc_status {
	uint32_t pid, parent_pid;
	uint32_t inner_tid; /* as the thread knows itself, in its own namespace */
	uid_t uid; /* the effective one */
	gid_t gid; /* likewise */
	bool ended; /* this thread is a zombie */
	bool process_ended; /* and no other is left */
};

/* Returns false if there is no such thread. */
bool proc_read_status(uint32_t tid, struct proc_status *status);

/* Whether some thread of the process has not ended. */
bool proc_is_running(uint32_t pid);

struct proc_resident {
	uint64_t anonymous, shared; /* RssAnon and RssShmem, in bytes */
};

/* Returns false if the process has no memory any more. */
bool proc_read_resident(uint32_t pid, struct proc_resident *resident);

/* Appends /proc/PID/NAME, or as much of it as can be read. */
void proc_read_file(uint32_t pid, const char *name, struct buffer *contents);

/* Appends the name of a thread, if there is one. */
bool proc_read_name(uint32_t tid, struct buffer *name);

struct proc_times {
	char name[16];
	uint64_t user, system; /* the thread's CPU time in nanoseconds, in steps of 10 ms */
	char state; /* the letter that ps shows */
	bool is_exiting;
	uint64_t children; /* the CPU time of those that the process has waited for */
	uint32_t parent_pid;
};

/* Returns false if there is no such thread. */
bool proc_read_times(uint32_t tid, struct proc_times *times);

/* Likewise, with the times of all threads added up. */
bool proc_read_process_times(uint32_t pid, struct proc_times *times);

/* Whether the last exec of the process gained privilege. This is also true of a process that has ended. */
bool proc_gained_privilege(uint32_t pid);

/* Whether the process is certain to have no child. Some kernels are built not to tell. */
bool proc_is_childless(uint32_t pid);

/* These append the ids that exist now. */
MUST_USE struct error *proc_list_processes(u32_vector *pids);
MUST_USE struct error *proc_list_threads(uint32_t pid, u32_vector *tids);

/* Returns the nanoseconds that a thread has spent waiting for a CPU, or 0 if that is not known. */
uint64_t proc_run_delay(uint32_t tid);
