/*
 * Joins the unwinder to the timeline, the binaries and the jitdumps. A worker's frame numbers serve as the
 * unwinder's code ids, and offsets count from the frame's own place. So a warm frame takes no lock, and no
 * look at its key.
 */
#pragma once

#include "engine/worker.h"
#include "unwind/unwind.h"

/* Whether the event's samples carry what the unwinder needs, as with --call-graph dwarf. */
static inline bool unwinding_applies(const struct event *event)
{
	return event_samples(event, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
}

/*
 * Unwinds the sample's user stack. `chain` is the user part of its callchain, and may be empty. The frames
 * last until the worker's next call.
 */
MUST_USE struct error *unwinding_run(struct worker *worker, const struct viewpoint *from,
				     const struct sample *sample, struct words chain,
				     struct unwind_stack *stack);

MUST_USE struct error *unwinding_run_part(struct worker *worker, const struct viewpoint *from,
					  const struct sample *sample, struct words chain,
					  struct unwind_part part, struct unwind_stack *stack);

/* Likewise for the innermost `count` frames, and gives the registers of each. */
MUST_USE struct error *unwinding_states(struct worker *worker, const struct viewpoint *from,
					const struct sample *sample, struct frame_state *states, size_t count,
					struct unwind_stack *stack);

/* An image's CFI of that kind, for the caller to destroy. */
MUST_USE struct error *unwinding_load_table(struct image *image, enum cfi_kind kind,
					    struct cfi_table **table);

/* A binary's CFI of that kind, which is loaded on first use. */
MUST_USE struct error *unwinding_table(struct binary *binary, enum cfi_kind kind,
				       const struct cfi_table **table);
