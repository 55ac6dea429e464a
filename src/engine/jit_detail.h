/*
 * Source lines and inlined calls of JIT code, from the tables in its dump. A function's table is read when it
 * is first needed.
 */
#pragma once

#include <sonde/jit.h>

#include "engine/binaries.h"
#include "image/source.h"
#include "timeline/jit/index.h"

/*
 * As image_source_at(), for an offset in a function. `binary` is that of the function's object, and the
 * caller has acquired it. The outermost frame has no `function`.
 */
MUST_USE struct error *jit_source_at(struct binary *binary, const struct jit_function *function,
				     uint64_t offset, bool with_lines, source_frames *frames);

/* Gives `code` all the function's lines and inlined calls, which last as long as `arena`. Safe from any
 * thread. */
MUST_USE struct error *jit_describe_source(const struct jit_function *function, struct arena *arena,
					   struct sonde_jit_code *code);
