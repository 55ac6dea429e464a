/*
 * Switches the events of faults off while only processes that do not need them pay for them. They are on at
 * the start, and again whenever they have been cheap for a while. So a program that a script starts is mostly
 * seen from its first fault, and otherwise from a few milliseconds after its exec.
 */
#pragma once

#include "record/counters/counters.h"

/* Zeroed, it is open. */
struct fault_gate {
	uint64_t paid_until; /* on CLOCK_MONOTONIC; each needless fault puts it off */
	uint64_t needless; /* faults since the last update, which the owner counts */
	bool is_closed;
};

void fault_gate_update(struct fault_gate *gate, const struct counters *counters, bool is_needed);
