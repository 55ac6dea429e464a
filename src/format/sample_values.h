/* A sample's registers in the form that arch/access.h works on. */
#pragma once

#include "arch/access.h"
#include "format/sample.h"

/* None are present unless the sample was taken in 64-bit user code. */
static inline void sample_user_values(const struct sample *sample, struct register_values *registers)
{
	const struct sample_registers *sampled =
		sample->interrupt_registers.values.count > sample->user_registers.values.count
			? &sample->interrupt_registers
			: &sample->user_registers;

	registers->present = sample->mode == PERF_RECORD_MISC_USER && sampled->abi == PERF_SAMPLE_REGS_ABI_64
				     ? sampled->mask
				     : 0;
	registers->values = sampled->values.bytes;
	registers->swapped = sampled->values.swapped;
}

/* The user register with that bit in perf's masks; 0 if the sample lacks it. */
static inline uint64_t sample_user_register(const struct sample *sample, unsigned bit)
{
	const struct sample_registers *user = &sample->user_registers;

	return register_value(&(struct register_values){ user->values.count ? user->mask : 0,
							 user->values.bytes, user->values.swapped },
			      bit);
}
