/* What this machine offers for sampling memory. */
#pragma once

#include "base/buffer.h"

#define MEMORY_TIMER_EVENT "cpu-clock:u"

struct memory_wishes {
	uint64_t min_latency;
	bool loads, stores;
};

/*
 * Appends the events that sample loads and stores, in the syntax of -e: Intel's PEBS on each kind of core, or
 * AMD's IBS. Appends nothing if sysfs lists neither. Loads that take fewer cycles than `min_latency` are
 * left out where the CPU can do that, and so is a kind of access that is not wished for.
 */
MUST_USE struct error *memory_events_choose(struct memory_wishes wishes, struct buffer *events);

/*
 * Returns 0 if the kernel lets this user sample these PERF_SAMPLE_ fields or nothing at all, else an errno.
 */
int memory_fields_refusal(uint64_t fields);
