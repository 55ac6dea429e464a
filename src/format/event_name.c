#include "format/event_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <strings.h>

#include "base/text.h"
#include "format/event.h"

/* Each table is indexed by the kernel's numbers, and each entry lists the spellings of one. */
static const char *const hardware_events[] = {
	"cycles cpu-cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches branch-instructions",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend idle-cycles-frontend",
	"stalled-cycles-backend idle-cycles-backend",
	"ref-cycles",
	NULL,
};
static const char *const software_events[] = {
	"cpu-clock",
	"task-clock",
	"page-faults faults",
	"context-switches cs",
	"cpu-migrations migrations",
	"minor-faults",
	"major-faults",
	"alignment-faults",
	"emulation-faults",
	"dummy",
	"bpf-output",
	"cgroup-switches",
	NULL,
};

/* The parts of a cache event's name. An operation is singular before "-misses", and else plural. */
static const char *const caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = "L1-dcache l1-d l1d L1-data",
	[PERF_COUNT_HW_CACHE_L1I] = "L1-icache l1-i l1i L1-instruction",
	[PERF_COUNT_HW_CACHE_LL] = "LLC L2",
	[PERF_COUNT_HW_CACHE_DTLB] = "dTLB d-tlb Data-TLB",
	[PERF_COUNT_HW_CACHE_ITLB] = "iTLB i-tlb Instruction-TLB",
	[PERF_COUNT_HW_CACHE_BPU] = "branch bpu btb bpc",
	[PERF_COUNT_HW_CACHE_NODE] = "node",
	NULL,
};
static const char *const operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = "load loads read",
	[PERF_COUNT_HW_CACHE_OP_WRITE] = "store stores write",
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = "prefetch prefetches speculative-read speculative-load",
	NULL,
};
static const char *const results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = "refs Reference ops access",
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = "misses miss",
	NULL,
};

/* If `*text` starts with one of `parts`, steps over it and the dash after it, and sets `*number`. */
static bool take_part(const char **text, const char *const *parts, uint64_t *number)
{
	for (size_t i = 0; parts[i]; i++) {
		for (const char *word = parts[i]; *word; word += strspn(word, " ")) {
			size_t length = strcspn(word, " ");
			const char *rest = strncasecmp(*text, word, length) ? NULL : *text + length;

			if (rest && (!rest[0] || (rest[0] == '-' && rest[1]))) {
				*text = rest + (rest[0] == '-');
				*number = i;
				return true;
			}
			word += length;
		}
	}
	return false;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
	uint64_t cache, operation = PERF_COUNT_HW_CACHE_OP_READ, result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;

	if (!take_part(&name, caches, &cache))
		return false;

	bool has_operation = take_part(&name, operations, &operation);

	if (take_part(&name, results, &result) && !has_operation)
		take_part(&name, operations, &operation);
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | operation << 8 | result << 16;
	return !*name;
}

const char *event_spellings(uint32_t type, uint64_t config)
{
	if (type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware_events))
		return hardware_events[config];
	return type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_events) ? software_events[config]
										  : NULL;
}

bool event_from_name(const char *name, struct perf_event_attr *attr)
{
	for (uint32_t type = PERF_TYPE_HARDWARE; type <= PERF_TYPE_SOFTWARE; type++) {
		const char *rest = name;
		uint64_t config;

		if (take_part(&rest, type == PERF_TYPE_HARDWARE ? hardware_events : software_events,
			      &config) &&
		    !*rest) {
			attr->type = type;
			attr->config = config;
			return true;
		}
	}
	return find_cache_event(name, attr);
}

static void append_spelling(struct buffer *out, const char *spellings, unsigned index)
{
	for (; index; index--)
		spellings += strcspn(spellings, " ") + 1;
	buffer_append(out, spellings, strcspn(spellings, " "));
}

void event_append_nearest_name(struct buffer *out, const char *name)
{
	CLEANUP(buffer_free) struct buffer usual = { 0 };
	const char *nearest = NULL, *spellings;
	unsigned min = strlen(name) > 4 ? 3 : 2;

	for (uint32_t type = PERF_TYPE_HARDWARE; type <= PERF_TYPE_SOFTWARE; type++) {
		for (uint64_t config = 0; (spellings = event_spellings(type, config)); config++) {
			for (const char *word = spellings; *word;
			     word += usual.size + (word[usual.size] == ' ')) {
				usual.size = 0;
				append_spelling(&usual, word, 0);
				if (usual.failed)
					return;

				unsigned distance = text_distance(name, buffer_text(&usual));

				nearest = distance < min ? word : nearest;
				min = min_u64(distance, min);
			}
		}
	}
	if (nearest)
		append_spelling(out, nearest, 0);
}

static bool append_cache_name(struct buffer *name, uint32_t config)
{
	uint8_t cache = config, operation = config >> 8, result = config >> 16;

	if (cache >= ARRAY_SIZE(caches) - 1 || operation >= ARRAY_SIZE(operations) - 1 ||
	    result >= ARRAY_SIZE(results) - 1)
		return false;
	append_spelling(name, caches[cache], 0);
	buffer_char(name, '-');
	append_spelling(name, operations[operation], result == PERF_COUNT_HW_CACHE_RESULT_ACCESS);
	buffer_string(name, result == PERF_COUNT_HW_CACHE_RESULT_MISS ? "-misses" : "");
	return true;
}

void event_append_name(struct buffer *name, const struct perf_event_attr *attr)
{
	/* On hybrid CPUs the upper half of a generic event's config picks the PMU. */
	const char *spellings = event_spellings(
		attr->type, attr->type == PERF_TYPE_HARDWARE ? (uint32_t)attr->config : attr->config);

	if (attr->type == PERF_TYPE_HW_CACHE && append_cache_name(name, attr->config))
		return;
	if (spellings)
		append_spelling(name, spellings, 0);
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
	event_append_name(&name, attr);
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
