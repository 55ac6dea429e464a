/*
 * Unwinds a precise x86 sample, whose registers do not belong to its address.
 *
 * From Ice Lake on, PEBS gives the registers as they are after the sampled instruction. Older PEBS and IBS
 * give those of the interrupt, whose own address only the callchain has. Each pairing that the sample allows
 * is tried, the likeliest first, until one leads up the stack. After a `ret`, those are the function's return
 * sites.
 */
#pragma once

#include "engine/unwinding.h"

static inline bool precise_registers_are_late(const struct worker *worker, const struct sample *sample)
{
	return sample_is_precise(sample) && sample->mode == PERF_RECORD_MISC_USER &&
	       worker->metadata->arch == ARCH_X86_64 &&
	       sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_64 && !sample->event->swapped;
}

/* As unwinding_run(). The first frame can be that of a later instant, which engine/skid.h puts right. */
MUST_USE struct error *precise_unwind(struct worker *worker, const struct viewpoint *from,
				      const struct sample *sample, struct words chain,
				      struct unwind_stack *stack);
