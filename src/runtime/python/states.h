/*
 * Finds a thread's PyThreadStates: one for each interpreter in which it runs code.
 *
 * Each interpreter lists its states, the newest first. The thread's hints hold those that are its own, and
 * how far the lists have been searched. So a walk reads no other thread's state but those that are new.
 */
#pragma once

#include "runtime/walk.h"

enum {
	PYTHON_MAX_STATES = 4 /* of one thread; more fail the walk */
};

struct python_states {
	size_t count;
	uint64_t addresses[PYTHON_MAX_STATES];
};

/* Returns false if the lists changed under the search. A thread that Python does not know has no states. */
bool python_find_states(struct runtime_walk *walk, struct python_states *states);
