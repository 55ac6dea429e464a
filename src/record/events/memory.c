#include "record/events/memory.h"

#include <inttypes.h>

#include "record/counters/open.h"
#include "record/system/pmu.h"

static void start_event(struct buffer *events)
{
	buffer_string(events, events->size ? "," : "");
}

/* Since Sapphire Rapids, loads have their data source only in a group that an auxiliary event leads. */
static void add_pebs(const struct pmu *core, struct memory_wishes wishes, struct buffer *events)
{
	CLEANUP(buffer_free) struct buffer format = { 0 };
	bool has_leader = pmu_has_event(core, "mem-loads-aux");

	if (wishes.loads && pmu_has_event(core, "mem-loads")) {
		start_event(events);
		if (has_leader)
			buffer_printf(events, "{%s/mem-loads-aux/,", core->name);
		buffer_printf(events, "%s/mem-loads", core->name);
		if (pmu_read_entry(core, "format", "ldlat", "", &format))
			buffer_printf(events, ",ldlat=%" PRIu64, wishes.min_latency);
		buffer_string(events, has_leader ? "/}:P" : "/P");
	}
	if (wishes.stores && pmu_has_event(core, "mem-stores")) {
		start_event(events);
		buffer_printf(events, "%s/mem-stores/P", core->name);
	}
}

struct error *memory_events_choose(struct memory_wishes wishes, struct buffer *events)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_read(&pmus));
	for (const struct pmu *core = NULL; (core = pmu_next_core(&pmus, core));)
		add_pebs(core, wishes, events);
	vector_for_each(pmu, &pmus.list)
		if (!events->size && !strcmp(pmu->name, "ibs_op"))
			buffer_string(events, "ibs_op//");
	TRY_ALLOC(!events->failed);
	return NULL;
}

static int try_fields(uint64_t fields)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = PERF_ATTR_SIZE_VER0,
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = fields,
					.disabled = true,
					.exclude_kernel = true };

	return counter_probe(&attr);
}

int memory_fields_refusal(uint64_t fields)
{
	return try_fields(0) ? 0 : try_fields(fields);
}
