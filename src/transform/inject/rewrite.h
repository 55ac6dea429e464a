/*
 * Copies a recording, adding the mappings of a plan. Each goes before the first record that is not older, so
 * the round marks stay true and a reader needs no more memory than before.
 *
 * Left out are the markers of jitdumps, which other readers would follow again, and the mappings of JIT
 * memory that would wipe out images. The copy is one uncompressed stream.
 */
#pragma once

#include "format/reader.h"
#include "transform/inject/plan.h"

struct inject_destination {
	int fd;
	const char *name; /* for messages */
	bool is_pipe;
};

/* Whether the engine's recording can be rewritten. */
MUST_USE struct error *inject_check_recording(const struct engine *engine);

/* `source` is the engine's recording, which is read once more. The plan's images are written. */
MUST_USE struct error *inject_rewrite(const struct engine *engine, struct reader_source source,
				      const struct inject_plan *plan, struct inject_destination to);
