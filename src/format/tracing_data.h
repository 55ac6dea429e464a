/* The kernel's descriptions of tracepoints, as the recorder copied them from tracefs into a feature. */
#pragma once

#include "format/metadata.h"

struct tracing_format {
	const char *system; /* such as "sched" */
	struct cursor text; /* of its `format` file */
	struct cursor name;
	uint64_t id; /* the `config` of the events that it describes */
};

/* Zeroed, it is empty. It points into the metadata. */
struct tracing_data {
	bool big_endian;
	uint8_t long_size;
	VECTOR(struct tracing_format) formats; /* by id */
	struct cursor strings; /* tracefs's printk_formats */
};

/* Takes all that stands before any damage. */
MUST_USE struct error *tracing_data_read(const struct metadata *metadata, struct tracing_data *data);

/* NULL unless the event is a tracepoint that the data describes. */
const struct tracing_format *tracing_data_find(const struct tracing_data *data, const struct event *event);

void tracing_data_free(struct tracing_data *data);

/* Gives the tracepoints that have no name yet theirs, as in "sched:sched_switch". */
MUST_USE struct error *tracing_data_name_events(struct metadata *metadata);
