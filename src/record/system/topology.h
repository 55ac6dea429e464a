/*
 * The feature sections that describe how this machine is built: its NUMA nodes, their memory, and its PMUs.
 * They come from sysfs, or from $SYSFS_PATH. What sysfs does not say is left out.
 */
#pragma once

#include "base/buffer.h"
#include "record/counters/counters.h"
#include "record/system/machine.h"

/* The struct starts out zeroed. */
struct topology {
	struct buffer features[FEATURE_KNOWN_END]; /* empty for those that it lacks */
};

/*
 * A server has thousands of memory blocks and a hundred PMUs. So the former are read only if an event samples
 * addresses, and the latter only if one needs a PMU.
 */
MUST_USE struct error *topology_read(struct topology *topology, const struct machine *machine,
				     const struct counters *counters);

void topology_free(struct topology *topology);
