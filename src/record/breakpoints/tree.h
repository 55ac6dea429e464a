/*
 * The target's processes, and the breakpoints that each has.
 *
 * A forked child runs at once, so it inherits its parent's breakpoints from the kernel, and the two share one
 * group of slots until either calls exec. An exec starts a new group, while the tracer holds the process.
 * Where the tracer holds every fork, each process has a group of its own.
 */
#pragma once

#include "record/breakpoints/misses.h"
#include "record/breakpoints/process.h"
#include "record/breakpoints/slots.h"
#include "record/breakpoints/tracer.h"
#include "record/processes/sideband.h"

struct breakpoint_group {
	uint32_t id;
	uint32_t former; /* the group that its first process left by exec, or 0 */
	struct breakpoint_slots slots;
	u64_vector addresses, exits; /* of all its processes, distinct */
	bool lacks_exits, was_on;
	bool refuses_stops;
	bool wants_own_places; /* each thread is to watch the returns of its own calls; it needs stops */
	uint64_t stops_since; /* when the rule of its slots last changed */
};

/*
 * A return address, or with SLOT_WATCHES_DATA its place on the stack; see record/breakpoints/return_sites.h.
 */
struct return_place {
	uint64_t address;
	int32_t pid;
	bool is_lingering; /* it is watched between the windows too */
	int32_t tid; /* if only that thread watches it; else 0 */
};

typedef VECTOR(struct return_place) return_places;

struct breakpoint_member {
	struct breakpoint_process process;
	uint32_t group;
	uint64_t since; /* its fork or exec */
	bool is_fork; /* it shares the group of its parent */
	bool has_function;
	bool is_on_time; /* none of its code ran before its breakpoints were set */
	bool is_behind; /* it may have a function that has no breakpoint yet */
	bool lacks_slots; /* it was forked before some slot of its group was opened */
	bool is_leaving;
	uint32_t system_calls; /* that the tracer has seen, as long as it looks for stops' sake */
};

enum stop_refusal {
	STOPS_DENIED,
	STOPS_WOULD_HINDER,
	STOPS_TOO_MANY
};

/* Set `names`, start `context` and `tracer`, and zero the rest. */
struct breakpoint_tree {
	struct breakpoint_names *names;
	struct slot_context context;
	struct tracer tracer;
	VECTOR(struct breakpoint_member) members;
	VECTOR(struct breakpoint_group) groups; /* by rising id */
	return_places return_places; /* the most wanted first */
	uint64_t opened_at; /* when all slots were set for the current window */
	bool is_off;
	bool has_stops; /* or has had */
	uint32_t stop_refusals; /* a bit for each enum stop_refusal */
	uint32_t last_group;
	uint64_t next_search;
	uint64_t start_time; /* of the stage; what was mapped before it is not new */
	bool has_libc; /* in some process, so that its libraries are known */
	struct breakpoint_misses misses; /* of the processes that have ended */
};

/* These return NULL for an unknown one. */
struct breakpoint_member *breakpoint_tree_member(const struct breakpoint_tree *tree, uint32_t pid);
struct breakpoint_group *breakpoint_tree_group(const struct breakpoint_tree *tree, uint32_t id);

/* Adds a process that runs already. */
MUST_USE struct error *breakpoint_tree_attach(struct breakpoint_tree *tree, uint32_t pid);

/* Takes sideband in order of time. `state` is the tree, so that this suits sideband_queue_flush(). */
MUST_USE struct error *breakpoint_tree_apply(void *state, const struct sideband *sideband);

/* Has every process scanned again, after records were lost. */
void breakpoint_tree_rescan(struct breakpoint_tree *tree);

/* Finds the functions in new code, sets the breakpoints, and lets the processes that are held go on. */
MUST_USE struct error *breakpoint_tree_update(struct breakpoint_tree *tree, uint64_t now, uint64_t turn,
					      bool is_on);

bool breakpoint_tree_takes_turns(const struct breakpoint_tree *tree);

/* Returns NULL unless a known binary's code is there. */
const struct breakpoint_module *breakpoint_tree_module(const struct breakpoint_tree *tree, int32_t pid,
						       uint64_t address);

/* Returns since when a slot of the process has watched that address, or UINT64_MAX if none does. */
uint64_t breakpoint_tree_armed_at(const struct breakpoint_tree *tree, int32_t pid, uint64_t address);

/* Returns whether each thread of the process watches its own return places, and stops at them. */
bool breakpoint_tree_has_own_places(const struct breakpoint_tree *tree, int32_t pid);

/* Returns how many slots the process has for return places. */
size_t breakpoint_tree_free_slots(const struct breakpoint_tree *tree, int32_t pid);

/* Returns how many calls can get watchpoints before their present breakpoints go. */
size_t breakpoint_tree_room_to_linger(const struct breakpoint_tree *tree);

/* Removes all breakpoints, and completes `misses`. It may be called again. */
void breakpoint_tree_end(struct breakpoint_tree *tree);
