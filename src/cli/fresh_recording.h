/*
 * The recording that an analysis command has made. It is read through its descriptor, so other recorders in
 * the directory cannot get in between. It takes the place of an earlier file only once there is a result.
 */
#pragma once

#include "record/recorder.h"

/* Zeroed, there is none. */
struct fresh_recording {
	struct output output;
	struct record_outcome outcome; /* without what it points to */
	bool quiet;
	const char *rate; /* for record_summarize() */
	bool is_announced;
};

/* Publishes it and says where it is, the first time. */
MUST_USE struct error *fresh_recording_keep(struct fresh_recording *fresh);

/* One that was never kept stays beside the earlier file, or is removed if it has no samples. */
void fresh_recording_close(struct fresh_recording *fresh);
