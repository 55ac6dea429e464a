/*
 * Finds which runtime generated some code, from the binaries that its process maps. It is slow, and meant for
 * hints.
 */
#pragma once

#include "timeline/jit/runtime_kinds.h"
#include "timeline/timeline.h"

struct code_runtime {
	const char *name; /* NULL if it is none that sonde knows */
	enum runtime_kind kind; /* RUNTIME_COUNT unless sonde switches it on */
	const char *for_names; /* completes "start it with"; or NULL */
	const char *for_frame_pointers; /* likewise */
	bool hides_callers; /* without that, its code mostly leaves the frame pointer at an outer frame */
};

/* `object` is JIT memory, a jitdump or a perf map. */
struct code_runtime runtime_of(const struct timeline *timeline, const struct object *object);
