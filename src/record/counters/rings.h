/* The ring buffers of a recording: their size, and the descriptors that write to them. */
#pragma once

#include "record/counters/counters.h"

/* Opens the descriptors that will own the ring buffers, unless that has been done. */
MUST_USE struct error *counters_open_rings(struct counters *counters);

/* `size` is in bytes for each CPU, or 0 to choose by the rate. Takes less if the kernel allows no more. */
MUST_USE struct error *counters_map_rings(struct counters *counters, uint64_t size, struct notes *notes);

/* Points every descriptor at the ring buffer of its CPU. counters_map_rings() does this itself. */
MUST_USE struct error *counters_share_rings(const struct counters *counters);
