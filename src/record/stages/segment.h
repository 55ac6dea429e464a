/*
 * Lets a recording go on in a new stream that stands on its own, without closing an event or losing a record.
 *
 *	old stream   ... pass, pass |         pass |
 *	new stream                  | census       | census, the last pass less its samples, pass ...
 *
 * A renewal is a sink that passes everything on, and keeps count of the processes that are alive. The census
 * takes time, so the samples taken meanwhile still go to the old stream, which knows what was mapped then.
 */
#pragma once

#include "base/interner.h"
#include "record/sink.h"
#include "record/target/synthesize.h"

struct segment_owner {
	/* Asked after each pass over the ring buffers. */
	bool (*is_due)(void *context);
	/* Ends the old stream and starts the new one, with `state` as its first records. Sets `*next`. */
	struct error *(*turn)(void *context, const struct buffer *state, struct record_sink *next);
	void *context;
};

/* Set the first four, and zero the rest. */
struct segment {
	struct segment_owner owner;
	struct record_sink next;
	const struct synthesizer *first; /* the one that the recording began with */
	pid_t command; /* or 0 */

	MAP(int32_t) thread_counts; /* by pid */
	struct synthesizer synthesizer;
	bool turning;
};

struct record_sink segment_sink(struct segment *segment);

void segment_free(struct segment *segment);
