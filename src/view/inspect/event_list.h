/* A recording's events, in the layout of `perf evlist`. */
#pragma once

#include "format/tracepoints.h"

struct event_list_style {
	bool rates, attrs, groups, trace_fields;
};

/* `tracepoints` is needed only for their fields. */
void event_list_print(struct buffer *out, const struct metadata *metadata,
		      const struct tracepoints *tracepoints, const struct event_list_style *style);
