/*
 * Records the entries of named functions, by hardware execute breakpoints.
 *
 *	stage ─ tree ─┬ processes: mappings ─ names ─ entries ─ addresses
 *	              ├ slots
 *	              └ tracer
 *
 * The recording's one event is a dummy, whose records tell the stage of new processes and mappings. Each
 * process then gets breakpoints, which write samples of the dummy's layout into the same ring buffers.
 * The target's memory is never changed. Uprobes would do that, trap while disabled, and break fork.
 *
 * A hit costs microseconds. So the breakpoints are switched off whenever hits exceed a fixed rate, for as
 * long as it takes to make up for them, plus or minus a random time.
 */
#pragma once

#include <sonde/jit.h>

#include "base/error.h"

enum {
	BREAKPOINT_SLOTS = 4
};

struct breakpoint_request {
	const char *const *names;
	size_t count;
	bool every_call;
};

struct breakpoints; /* the stage's state */

extern const struct stage_ops breakpoints_stage;

/* Tells of generated code that a walk has found, which may be a watched function or take the place of one. */
MUST_USE struct error *breakpoints_take_code(struct breakpoints *stage, int32_t pid,
					     const struct sonde_jit_code *code);
