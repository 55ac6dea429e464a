/* The recorded machine's cores, NUMA nodes, caches and memory, in the layout of `perf report --header -I`. */
#pragma once

#include "base/buffer.h"
#include "format/metadata.h"

/* Of a damaged section, it prints what is whole. */
void topology_print(struct buffer *out, const struct metadata *metadata);
