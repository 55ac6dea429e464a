/*
 * Records the entries of named functions, by hardware execute breakpoints.
 *
 *	stage ─ tree ─┬ processes: mappings ─ names ─ entries ─ addresses
 *	              ├ slots
 *	              ├ stops
 *	              └ tracer
 *	calls_stage ─ pairing ─ return_sites
 *
 * The recording has a dummy event. Records tell the stage of new processes and mappings, and each
 * process then gets breakpoints, which write samples of the dummy's layout into the same ring buffers.
 * The target's memory is never changed. Uprobes would do that, trap while disabled, and break fork.
 *
 * A hit costs microseconds. So the breakpoints are switched off whenever hits exceed a fixed rate, for as
 * long as it takes to make up for them; see record/breakpoints/budget.h.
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
	bool returns; /* pair each entry with its return */
	bool seeks_slow_calls; /* those are rare, so more hits are allowed */
	uint64_t slower; /* or 0. Only the return of a call that took longer keeps its whole stack copy */
	bool with_samples; /* the usual events are recorded too; it needs `returns` */
	bool wants_stacks; /* they are to be shown, and so are worth more of the ring buffers */
	bool only_times; /* the hits' samples are not kept */
	const struct capture_request *capture; /* or NULL; see arguments/plan.h */
};

struct breakpoints; /* the stage's state */

extern const struct stage_ops breakpoints_stage;

/* Tells of generated code that a walk has found, which may be a watched function or take the place of one. */
MUST_USE struct error *breakpoints_take_code(struct breakpoints *stage, int32_t pid,
					     const struct sonde_jit_code *code);
