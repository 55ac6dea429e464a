/*
 * The JIT compilers that can write a jitdump or a perf map, and what makes each do so. Each is recognised by
 * a binary that only it maps. Reading a runtime from the outside is the job of runtime/.
 */
#pragma once

#include "timeline/timeline.h"

enum jit_compiler {
	JIT_UNKNOWN,
	JIT_HOTSPOT,
	JIT_NODE,
	JIT_DOTNET,
	JIT_ERLANG,
	JIT_JULIA,
	JIT_PHP,
	JIT_RUBY,
	JIT_MONO,
	JIT_COMPILER_COUNT
};

/* Any text may be NULL. */
struct jit_compiler_traits {
	const char *name;
	const char *for_names; /* completes "start it with" */
	const char *for_frame_pointers; /* likewise */
	bool hides_callers; /* without that, its code mostly leaves the frame pointer at an outer frame */
	bool needs_flag; /* even under `sonde record` */
};

const struct jit_compiler_traits *jit_compiler_traits(enum jit_compiler compiler);

enum jit_compiler jit_compiler_in_binary(const char *path);

/* The one that filled `object`, which is JIT memory, a jitdump or a perf map. It is slow, and for hints. */
enum jit_compiler jit_compiler_of(const struct timeline *timeline, const struct object *object);
