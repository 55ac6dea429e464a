/* What the formatters of `script` work with. */
#pragma once

#include "format/tracepoints.h"
#include "view/script/code.h"
#include "view/script/frames.h"
#include "view/script/output.h"

struct script_event {
	uint64_t fields;
	bool with_stack;
	const char *label; /* its name, escaped and padded for the text, or a sample's first JSON members */
	const struct tracepoint *tracepoint; /* or NULL */
};

/* Changes only between windows. */
struct script_context {
	const struct script_options *options;
	struct engine *engine;
	VECTOR(struct script_event) events;
	struct tracepoints *tracepoints; /* or NULL */
	struct script_code code;
	uint64_t start_time;
};

/* One thread's own. */
struct script_writer {
	const struct script_context *context;
	struct buffer out;
	uint64_t previous_time; /* of the last line before this one */

	const char *plain_comm; /* the last one that needed no escapes */
	size_t plain_comm_length;

	/* By the FIELDS_OF_PLACES. JSON has one style of each. */
	struct frame_texts sampled[FIELDS_OF_PLACES + 1], stacked[FIELDS_OF_PLACES + 1];
};
