/*
 * Why samples have a smaller copy of the stack than they might: see sampling_fit_copy(). The user is told
 * before the command runs, and readers by a chunk, so that none of them advises a copy that cannot be had.
 */
#pragma once

#include "format/chunk.h"
#include "record/counters/counters.h"

/* Returns whether some event, as it was opened, needs another copy with the ring buffers that it has got. */
bool copy_limit_is_exceeded(const struct counters *counters, const struct sampling *sampling);

/* Notes a copy that was cut. `lacks_memory` says that the kernel allowed no larger ring buffers. */
struct copy_limit_chunk copy_limit_explain(const struct counters *counters, const struct sampling *sampling,
					   bool lacks_memory, bool for_analysis, struct notes *notes);
