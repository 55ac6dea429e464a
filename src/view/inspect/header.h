/* What a recording says about itself, in the layout of `perf report --header-only`. */
#pragma once

#include "base/buffer.h"
#include "format/metadata.h"

/* Appends lines that all start with '#'. A pipe's metadata is whole only after its opening records. */
MUST_USE struct error *header_print(struct buffer *out, const struct metadata *metadata, bool with_topology);
