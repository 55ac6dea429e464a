/* A function of the program, whichever tier runs it, and its lines while it is interpreted. */
#pragma once

#include "runtime/v8/script.h"

enum {
	V8_SHARED_DATA = 8 /* in a SharedFunctionInfo: its bytecode, or its baseline code */
};

struct v8_function {
	const char *name; /* "NAME SCRIPT:LINE:COLUMN" */
	const struct v8_script *script;
	int32_t start;
	bool is_top_level;
};

/* Returns the SharedFunctionInfo of what may be a closure, or 0. It never fails the walk. */
uint64_t v8_shared_of(struct v8_walk *v8, uint64_t closure);

const struct v8_function *v8_function(struct v8_walk *v8, uint64_t shared);

/* `offset` counts from the function's first bytecode. */
struct v8_location v8_bytecode_location(struct v8_walk *v8, uint64_t shared, int32_t offset);

/* Adds the frame of the closure whose `bytecode` is at `offset`, which counts from its tagged pointer. */
MUST_USE bool v8_add_interpreted(struct v8_walk *v8, uint64_t closure, uint64_t bytecode, uint32_t offset);
