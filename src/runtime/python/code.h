/*
 * The name, file and lines of a code object.
 *
 * CPython frees code and reuses its address at once, and the addresses of its strings and line table with it.
 * So no address says which code this is. Each walk reads the texts and the table, and those bytes are the key
 * of what was decoded from them.
 */
#pragma once

#include "runtime/python/lines.h"
#include "runtime/walk.h"

/* How the walker uses the walk's scratch buffers. */
enum {
	PYTHON_SCRATCH_KEY,
	PYTHON_SCRATCH_VALUE,
	PYTHON_SCRATCH_FRAMES,
	PYTHON_SCRATCH_LOOPS
};

struct python_code {
	const struct runtime_function *function;
	uint64_t range_count;
	struct python_line_range ranges[];
};

/* Returns NULL if its strings or its table are not what a code object has. */
const struct python_code *python_code_at(struct runtime_walk *walk, uint64_t address);
