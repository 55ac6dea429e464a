/* The ways in which breakpoints can miss or miscount calls, counted by process, and what the user is told. */
#pragma once

#include "base/notes.h"

enum breakpoint_miss {
	MISS_START, /* the process ran before it had its breakpoints */
	MISS_LIBRARY, /* it mapped a function's binary while it was not held */
	MISS_BINDING, /* an IFUNC could be called before a GOT slot told where it is */
	MISS_JIT,
	MISS_DENIED, /* the kernel refused breakpoints in it */
	MISS_PRIVILEGES, /* it changed them by an exec, which removes all events */
	MISS_THREADS, /* its threads came faster than breakpoints could be set */
	MISS_TURNS, /* it needed more breakpoints than there are */
	MISS_LOOP, /* an entry is the head of a loop, and the jumps back to it have no breakpoints */
	MISS_PREEMPTION, /* likewise for Go's preemption */
	MISS_COUNT
};

/* A process counts anew after each exec. */
struct breakpoint_misses {
	uint64_t processes; /* that had a watched function */
	uint64_t counts[MISS_COUNT];
};

/* Counts one process. `kinds` has a bit for each enum breakpoint_miss. */
void breakpoint_misses_add(struct breakpoint_misses *misses, uint32_t kinds);

bool breakpoint_misses_any(const struct breakpoint_misses *misses);

/* `can_hold` says that --every-call can hold the whole target: it is a command, and ptrace is allowed. */
void breakpoint_misses_note(const struct breakpoint_misses *misses, bool every_call, bool can_hold,
			    struct notes *notes);
