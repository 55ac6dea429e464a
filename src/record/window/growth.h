/*
 * Notices that the recorder's own memory keeps growing. The stages learn much that no record shows, such as
 * the functions of a runtime, and forget it only at the end of a segment.
 */
#pragma once

#include "base/common.h"

/* A zeroed struct stands at the start of a segment. */
struct memory_growth {
	uint64_t next_check; /* on CLOCK_MONOTONIC */
	uint64_t first, peak, gained; /* in bytes */
};

/* `held` is what the history takes, which does not count. Most calls are cheap. */
bool memory_has_outgrown(struct memory_growth *growth, uint64_t held);
