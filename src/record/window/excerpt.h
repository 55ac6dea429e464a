/*
 * Writes a span of the history as one recording.
 *
 *	segments - which processes have a part in the span - state: restate.c, the rest: clip.c - writer
 */
#pragma once

#include "format/jit_chunk.h"
#include "format/writer.h"
#include "record/drain.h"
#include "record/window/history.h"
#include "timeline/states.h"

struct excerpt_function {
	const uint8_t *record;
	uint32_t number; /* in the file, plus one; 0 until a sample has needed it */
};

/* The caller sets the first six members, and the rest starts zeroed. */
struct excerpt {
	const struct metadata *metadata;
	history_segments segments;
	uint64_t from, until;
	struct buffer warning; /* a text for the file's readers, or empty */
	bool lacks_reason; /* for having no samples, should it have none */

	/* These are results. */
	struct drain_totals totals;
	uint64_t size;

	struct buffer out;
	MAP(bool) pids; /* those that have a part */
	struct thread_states states;
	struct interner functions, openings; /* that are written */
	uint32_t source_count;
	MAP(struct buffer) build_ids; /* the last record for each path */
	struct buffer trailer_chunks;
	uint64_t rounds;

	/* These are about the segment that is being written. */
	const struct history_segment *segment;
	VECTOR(struct excerpt_function) segment_functions;
	u32_vector segment_sources; /* each one's number in the file, or NO_ID */
};

MUST_USE struct error *excerpt_write(struct excerpt *excerpt, struct writer_destination to,
				     const struct writer_header *header);

void excerpt_free(struct excerpt *excerpt);

static inline bool excerpt_has_process(const struct excerpt *excerpt, int32_t pid)
{
	return pid <= 0 || map_get(&excerpt->pids, &pid);
}

/* restate.c: these append to `out` what the file needs of a record of state. */

MUST_USE struct error *restate_record(struct excerpt *excerpt, const struct record *record);

/* Writes a managed function of the segment unless the file has it, and changes `*number` to the file's. */
MUST_USE struct error *restate_function(struct excerpt *excerpt, uint32_t *number);

/* Returns the process that a record of the kernel is about, or 0. */
int32_t restate_pid_of(const struct record *record);

/* clip.c */

/* Appends to `out` what lies in the span of a momentary record, with its time from history_is_momentary(). */
MUST_USE struct error *clip_record(struct excerpt *excerpt, const struct record *record, uint64_t time);
