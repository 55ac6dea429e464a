/* The ring buffers of a recording: their size, and the descriptors that write to them. */
#pragma once

#include "record/counters/counters.h"

/* Lowers the default frequency if this user may lock too little for its stack copies. */
void counters_slow_for_rings(struct sampling *sampling);

/* Opens the descriptors that will own the ring buffers, unless that has been done. */
MUST_USE struct error *counters_open_rings(struct counters *counters);

/* Takes less than the size that `sampling` asks for if the kernel allows no more. */
MUST_USE struct error *counters_map_rings(struct counters *counters, const struct sampling *sampling,
					  struct notes *notes);

/* Fills `rings`, which is empty, with one more ring buffer for each CPU. False if they cannot be had. */
MUST_USE bool counters_add_rings(const struct counters *counters, uint64_t size, cpu_rings *rings);

/* Points a descriptor at its CPU's ring buffer. `rings` has one for each CPU. */
MUST_USE struct error *counters_set_output(const struct counters *counters, const struct counter *counter,
					   const struct descriptor *descriptor, const struct cpu_ring *rings);
