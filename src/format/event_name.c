/* Names for events from their attrs alone, spelled as perf spells them. */
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "base/buffer.h"
#include "format/event.h"

static const char *const hardware_names[] = {
	"cycles",	 "instructions", "cache-references",	    "cache-misses",	      "branches",
	"branch-misses", "bus-cycles",	 "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"
};
static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches"
};
static const char *const cache_names[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"
};
static const char *const cache_operations[][2] = { { "loads", "load-misses" },
						   { "stores", "store-misses" },
						   { "prefetches", "prefetch-misses" } };

static void append_base_name(struct buffer *name, const struct perf_event_attr *attr)
{
	/* On hybrid processors the upper half of a generic event's config picks the PMU. */
	uint32_t generic = (uint32_t)attr->config;
	uint8_t cache = generic, operation = generic >> 8, result = generic >> 16;

	if (attr->type == PERF_TYPE_HARDWARE && generic < ARRAY_SIZE(hardware_names))
		buffer_string(name, hardware_names[generic]);
	else if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software_names))
		buffer_string(name, software_names[attr->config]);
	else if (attr->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(cache_names) &&
		 operation < ARRAY_SIZE(cache_operations) && result < 2)
		buffer_printf(name, "%s-%s", cache_names[cache], cache_operations[operation][result]);
	else if (attr->type == PERF_TYPE_RAW)
		buffer_printf(name, "raw %#" PRIx64, (uint64_t)attr->config);
	else if (attr->type == PERF_TYPE_BREAKPOINT)
		buffer_printf(name, "mem:%#" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
			      attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			      attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			      attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
	else
		buffer_printf(name, "type=%u,config=%#" PRIx64, attr->type, (uint64_t)attr->config);
}

const char *event_default_name(const struct perf_event_attr *attr, struct arena *arena)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	bool some_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;

	if (attr->type == PERF_TYPE_TRACEPOINT)
		return arena_printf(arena, UNNAMED_TRACEPOINT "%" PRIu64, (uint64_t)attr->config);
	append_base_name(&name, attr);
	buffer_char(&name, ':');
	if (some_levels)
		buffer_printf(&name, "%s%s%s", attr->exclude_kernel ? "" : "k", attr->exclude_user ? "" : "u",
			      attr->exclude_hv ? "" : "h");
	buffer_repeat(&name, 'p', (int)attr->precise_ip);
	if (attr->exclude_host || attr->exclude_guest == (some_levels || attr->precise_ip))
		buffer_printf(&name, "%s%s", attr->exclude_host ? "" : "H", attr->exclude_guest ? "" : "G");
	if (name.failed)
		return NULL;
	return arena_copy(arena, name.bytes, name.size - (name.bytes[name.size - 1] == ':'));
}
