#include "record/resident/gate.h"

#include <sys/ioctl.h>

#include "base/clock.h"

enum {
	/* A fault's samples cost about a microsecond. This holds needless ones to 0.2% of the time. */
	FAULT_PRICE = 500000,
	FREE_FAULTS = 2000
};

/* While sampling is paused, the events are not the gate's to switch. They all start again together. */
void fault_gate_update(struct fault_gate *gate, const struct counters *counters, bool is_needed)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC),
		 credit = gate->is_closed ? 0 : (uint64_t)FREE_FAULTS * FAULT_PRICE;

	gate->paid_until = max_u64(gate->paid_until, now) + (is_needed ? 0 : gate->needless * FAULT_PRICE);
	gate->needless = 0;

	bool closes = !is_needed && !counters->start_time && gate->paid_until > now + credit;

	vector_for_each(counter, &counters->events) {
		if (!counter->event.resident_role || closes == gate->is_closed || counters->start_time)
			continue;
		vector_for_each(descriptor, &counter->descriptors)
			counters_ioctl(counters, descriptor,
				       closes ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
	}
	gate->is_closed = closes;
}
