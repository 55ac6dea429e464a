/* A recording's header and samples as one JSON document, with the keys of `perf data convert --to-json`. */
#pragma once

#include "base/stream.h"
#include "engine/engine.h"

/* Makes the engine's one pass. */
MUST_USE struct error *perf_json_write(struct engine *engine, struct stream *stream, uint64_t *samples);
