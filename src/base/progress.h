/*
 * Progress counters for long work, which a caller may display. The work only counts: it neither looks at a
 * clock nor prints. Every function accepts NULL, which means that nothing is displayed.
 */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

struct progress {
	/* Called by the thread that leads the work. `work` is a constant text, or NULL at the end. */
	void (*announce)(struct progress *progress, const char *work, uint64_t total);
	_Atomic uint64_t done;
};

/* `total` is 0 if it is not known. */
static inline void progress_begin(struct progress *progress, const char *work, uint64_t total)
{
	if (progress)
		progress->announce(progress, work, total);
}

/* Once it returns, nothing of the progress is on display. Suits CLEANUP. */
static inline void progress_end(struct progress *const *progress)
{
	progress_begin(*progress, NULL, 0);
}

static inline void progress_set(struct progress *progress, uint64_t done)
{
	if (progress)
		atomic_store_explicit(&progress->done, done, memory_order_relaxed);
}

/* Safe from any thread. */
static inline void progress_step(struct progress *progress)
{
	if (progress)
		atomic_fetch_add_explicit(&progress->done, 1, memory_order_relaxed);
}
