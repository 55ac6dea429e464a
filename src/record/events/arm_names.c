#include "record/events/arm_names.h"

#include "format/event_name.h"

const char *arm_event_name(const struct perf_event_attr *generic)
{
	static const struct {
		const char *generic, *own;
	} names[] = {
		{ "cycles", "cpu_cycles" },
		{ "instructions", "inst_retired" },
		{ "cache-references", "l1d_cache" },
		{ "cache-misses", "l1d_cache_refill" },
		{ "branches", "pc_write_retired" },
		{ "branch-misses", "br_mis_pred" },
		{ "bus-cycles", "bus_cycles" },
		{ "stalled-cycles-frontend", "stall_frontend" },
		{ "stalled-cycles-backend", "stall_backend" },
		{ "L1-dcache-loads", "l1d_cache" },
		{ "L1-dcache-load-misses", "l1d_cache_refill" },
		{ "L1-icache-loads", "l1i_cache" },
		{ "L1-icache-load-misses", "l1i_cache_refill" },
		{ "LLC-loads", "ll_cache_rd" },
		{ "LLC-load-misses", "ll_cache_miss_rd" },
		{ "dTLB-loads", "l1d_tlb" },
		{ "dTLB-load-misses", "l1d_tlb_refill" },
		{ "iTLB-loads", "l1i_tlb" },
		{ "iTLB-load-misses", "l1i_tlb_refill" },
		{ "branch-loads", "br_pred" },
		{ "branch-load-misses", "br_mis_pred" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct perf_event_attr attr = { 0 };

		if (event_from_name(names[i].generic, &attr) && attr.type == generic->type &&
		    attr.config == generic->config)
			return names[i].own;
	}
	return NULL;
}
