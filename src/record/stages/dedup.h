/* Tells the second copy of a sample, from a thread that has an event twice. */
#pragma once

#include "format/sample.h"
#include "record/processes/processes.h"

/*
 * Sets `*is_second` if another descriptor than the sample's has given its thread a sample for that slot,
 * which stands for an event on a CPU.
 */
MUST_USE struct error *dedup_check(struct processes *processes, const struct sample *sample, uint64_t slot,
				   bool *is_second);
