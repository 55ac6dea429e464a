/*
 * The target's processes, and the breakpoints that each has.
 *
 * A forked child runs at once, so it inherits its parent's breakpoints from the kernel, and the two share one
 * group of slots until either calls exec. An exec starts a new group, while the tracer holds the process.
 * Where the tracer holds every fork, each process has a group of its own.
 */
#pragma once

#include "format/record.h"
#include "record/watch/misses.h"
#include "record/watch/process.h"
#include "record/watch/slots.h"
#include "record/watch/tracer.h"

struct watch_group {
	uint32_t id;
	uint32_t former; /* the group that its first process left by exec, or 0 */
	struct watch_slots slots;
	u64_vector addresses; /* of all its processes, distinct */
};

struct watch_member {
	struct watch_process process;
	uint32_t group;
	uint64_t since; /* its fork or exec */
	bool is_fork; /* it shares the group of its parent */
	bool has_function;
	bool is_on_time; /* none of its code ran before its breakpoints were set */
	bool is_behind; /* it may have a function that has no breakpoint yet */
	bool lacks_slots; /* it was forked before some slot of its group was opened */
	bool is_leaving;
};

/* Set `names`, start `maker` and `tracer`, and zero the rest. */
struct watch_family {
	struct watch_names *names;
	struct slot_maker maker;
	struct tracer tracer;
	VECTOR(struct watch_member) members;
	VECTOR(struct watch_group) groups; /* by rising id */
	uint32_t last_group;
	uint64_t next_search;
	uint64_t start_time; /* of the watch; what was mapped before it is no news */
	bool has_libc; /* in some process, so that its libraries are known */
	struct watch_misses misses; /* of the processes that have ended */
};

/* Adds a process that runs already. */
MUST_USE struct error *watch_family_attach(struct watch_family *family, uint32_t pid);

/* Takes a FORK, EXIT, COMM or MMAP2 record. They should come in order of time. */
MUST_USE struct error *watch_family_note(struct watch_family *family, const struct record *record,
					 uint64_t time);

/* After records were lost. */
void watch_family_doubt(struct watch_family *family);

/* Finds the functions in new code, sets the breakpoints, and lets the processes that are held go on. */
MUST_USE struct error *watch_family_update(struct watch_family *family, uint64_t now, uint64_t turn,
					   bool is_on);

bool watch_family_takes_turns(const struct watch_family *family);

/* Removes all breakpoints, and completes `misses`. It may be called again. */
void watch_family_end(struct watch_family *family);
