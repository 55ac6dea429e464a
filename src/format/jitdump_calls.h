/*
 * The inlined calls that libsonde-jit puts at the end of a DEBUG_INFO record; docs/internals/formats.md has
 * the layout. The calls form a tree, and runs say which call each stretch of the code belongs to.
 */
#pragma once

#include "base/cursor.h"

struct jitdump_calls {
	uint32_t count, taken;
	struct cursor rest; /* the calls not yet taken, and then the runs */
};

/* Calls are numbered from 1, and 0 stands for the function itself. */
struct jitdump_call {
	uint32_t caller; /* lower than the call's own number */
	uint32_t line;
	const char *name, *file; /* in the payload; "" if not known */
};

/* Lasts until the next run's offset. */
struct jitdump_run {
	uint32_t offset, call;
};

bool jitdump_calls_are_newer(struct cursor payload);

/* Cuts the calls off a record's payload, which leaves its lines. False if it has none of a known version. */
bool jitdump_split_calls(struct cursor *payload, struct jitdump_calls *calls);

/* False after the last, and at damage, which sets `rest.overrun`. */
MUST_USE bool jitdump_next_call(struct jitdump_calls *calls, struct jitdump_call *call);

/* The same for the runs, once all calls are taken. */
MUST_USE bool jitdump_next_run(struct jitdump_calls *calls, struct jitdump_run *run);
