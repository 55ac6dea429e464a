/*
 * A profile of accesses, for `mem`. An entry has figures, and one frame: the instruction that made the
 * access. The entries come in the order of their first accesses.
 */
#pragma once

#include "analysis/memory/access_sources.h"
#include "engine/collector.h"

/*
 * Runs the engine to the end. The options about stacks and listed samples do not apply, and no label may read
 * tracepoints. `profile` starts zeroed, and is to be freed also after an error.
 */
MUST_USE struct error *access_profile_collect(struct engine *engine, const struct collect_options *options,
					      enum access_source wanted, struct access_summary *summary,
					      struct profile *profile);
