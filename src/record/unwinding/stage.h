/*
 * --call-graph auto: a sink that replaces each sample's registers and stack copy by its callchain, and passes
 * all records on in the order and the rounds in which they came. The samples of an event with another method
 * stay as they are.
 *
 *	drain ─ queue ═ thread pool ─ next sink
 *
 * All to the right of the queue runs on the stage's own thread, so draining waits neither for tables that
 * are being loaded nor for the output.
 */
#pragma once

#include "record/counters/counters.h"
#include "record/sink.h"

struct unwind_stage;

/* The attr of an event as the stage's output has it. */
struct perf_event_attr unwind_stage_attr(const struct counter *counter);

/* Appends the CHUNK_UNWOUND_STACKS that describes the stage's output. */
void unwind_stage_announce(const struct counters *counters, struct buffer *out);

struct writer_header;

/* `header` must outlive the stage. Until unwind_stage_finish(), only the stage may use `next`. */
MUST_USE struct error *unwind_stage_start(const struct counters *counters, const struct writer_header *header,
					  struct record_sink next, struct unwind_stage **stage);

struct record_sink unwind_stage_sink(struct unwind_stage *stage);

/* Passes on all that is left, and frees the stage. Sets how many samples it had no time to unwind. */
MUST_USE struct error *unwind_stage_finish(struct unwind_stage *stage, uint64_t *overloaded);
