/*
 * A stage that makes a recording name kernel code on any machine. It registers the kernel, each module and
 * each BPF program, notices modules that come and go, and keeps the symbols that were sampled.
 *
 * The kernel announces no modules. So at the end of each round that has a sample outside the kernel proper,
 * the list is read again. Where one module took another's place within a round, that round's samples there
 * get neither's names.
 */
#pragma once

#include "record/binaries/identity.h"
#include "record/counters/counters.h"
#include "record/sink.h"

enum {
	/* With fewer, reading kallsyms would take longer than the recording did. */
	KERNEL_SAMPLES_WORTH_SYMBOLS = 100
};

struct kernel_stage;

struct kernel_stage_plan {
	const struct counters *counters;
	struct identities *identities; /* NULL for mappings and no more; must outlive the stage */
	bool is_read_here; /* at once, so the reader can ask the kernel itself */
};

/*
 * Appends the records that a file starts with to `opening`. The stage is to be destroyed also after an error.
 */
MUST_USE struct error *kernel_stage_create(const struct kernel_stage_plan *plan, struct buffer *opening,
					   struct notes *notes, struct kernel_stage **stage);

/* Gives the sink to drain into. All goes on to `next`. */
struct record_sink kernel_stage_sink(struct kernel_stage *stage, struct record_sink next);

/* After the last round: passes on the symbols that are still owed. */
MUST_USE struct error *kernel_stage_finish(struct kernel_stage *stage);

/* All the chunks of symbols so far. */
const struct buffer *kernel_stage_chunks(const struct kernel_stage *stage);

/* Accepts NULL. */
void kernel_stage_destroy(struct kernel_stage *stage);
