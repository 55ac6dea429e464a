#include "view/inspect/header.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/inspect/attr.h"
#include "view/inspect/topology.h"

enum {
	COMPRESSION_ZSTD = 1
};

static void print_text(struct buffer *out, const char *label, const char *text)
{
	if (!text)
		return;
	buffer_printf(out, "# %s : ", label);
	text_append(out, text);
	buffer_char(out, '\n');
}

static struct tm local_time(uint64_t nanoseconds)
{
	struct tm parts = { 0 };

	localtime_r(&(time_t){ (time_t)(nanoseconds / SECOND) }, &parts);
	return parts;
}

static void print_file(struct buffer *out, const struct metadata *metadata)
{
	struct tm modified = local_time(metadata->modified);
	char date[64];

	if (metadata->modified && strftime(date, sizeof(date), "%a %b %e %H:%M:%S %Y", &modified))
		print_text(out, "captured on   ", date);
	buffer_printf(out, "# header version : %d\n", !metadata->old_magic);
	buffer_printf(out, "# data offset    : %" PRIu64 "\n", metadata->data.offset);
	buffer_printf(out, "# data size      : %" PRIu64 "\n", metadata->data.size);
	buffer_printf(out, "# feat offset    : %" PRIu64 "\n", metadata->data.offset + metadata->data.size);
}

static void print_machine(struct buffer *out, const struct metadata *metadata)
{
	print_text(out, "hostname", metadata->hostname);
	print_text(out, "os release", metadata->os_release);
	print_text(out, "perf version", metadata->tool_version);
	print_text(out, "arch", metadata->arch_name);
	if (metadata->features[FEATURE_NRCPUS].size)
		buffer_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", metadata->cpus_online,
			      metadata->cpus_available);
	print_text(out, "cpudesc", metadata->cpu_description);
	print_text(out, "cpuid", metadata->cpu_id);
	if (metadata->memory_kb)
		buffer_printf(out, "# total memory : %" PRIu64 " kB\n", metadata->memory_kb);
	if (!metadata->command_line.count)
		return;
	buffer_string(out, "# cmdline : ");
	vector_for_each(word, &metadata->command_line) {
		text_append(out, *word);
		buffer_char(out, ' ');
	}
	buffer_char(out, '\n');
}

static void print_event(struct buffer *out, const struct event *event)
{
	buffer_string(out, "# event : name = ");
	text_append(out, event->name);
	buffer_string(out, ", ");
	for (size_t i = 0; i < event->ids.count; i++)
		buffer_printf(out, "%s%" PRIu64, i ? ", " : ", id = { ", event->ids.items[i]);
	if (event->ids.count)
		buffer_string(out, " }");
	attr_print(out, event, " = ");
	buffer_char(out, '\n');
}

static void print_pmu_mappings(struct buffer *out, struct cursor section)
{
	uint32_t count = cursor_u32(&section);

	if (!count)
		return;
	buffer_string(out, "# pmu mappings: ");
	for (uint32_t i = 0; i < count && section.left; i++) {
		uint32_t type = cursor_u32(&section);

		buffer_string(out, i ? ", " : "");
		text_append(out, feature_string(&section));
		buffer_printf(out, " = %u", type);
	}
	buffer_char(out, '\n');
}

/* The members of a group follow their leader. */
static void print_groups(struct buffer *out, const struct metadata *metadata)
{
	struct event *const *events = metadata->events.items;

	for (size_t i = 0, count = metadata->events.count; i < count; i++) {
		const char *group = events[i]->group_name;

		if (!group)
			continue;
		buffer_string(out, "# group: ");
		text_append(out, strcmp(group, ANONYMOUS_GROUP) ? group : "");
		buffer_char(out, '{');
		text_append(out, events[i]->name);
		for (; i + 1 < count && events[i + 1]->leader == events[i]->leader; i++) {
			buffer_char(out, ',');
			text_append(out, events[i + 1]->name);
		}
		buffer_string(out, "}\n");
	}
}

static void print_sample_times(struct buffer *out, const struct metadata *metadata)
{
	uint64_t first = metadata->first_sample_time, last = metadata->last_sample_time;

	if (!metadata->features[FEATURE_SAMPLE_TIME].size)
		return;
	buffer_printf(out, "# time of first sample : %s\n", seconds_text(first, false).text);
	buffer_printf(out, "# time of last sample : %s\n", seconds_text(last, false).text);
	buffer_printf(out, "# sample duration : %10.3f ms\n", (double)(last - min_u64(first, last)) / 1e6);
}

static void print_clock_resolution(struct buffer *out, struct cursor section)
{
	uint64_t nanoseconds = cursor_u64(&section);

	if (nanoseconds)
		buffer_printf(out, "# clockid frequency: %g MHz\n", 1000.0 / (double)nanoseconds);
}

static void print_compression(struct buffer *out, struct cursor section)
{
	cursor_u32(&section); /* a version */

	uint32_t type = cursor_u32(&section);
	uint32_t level = cursor_u32(&section);
	uint32_t ratio = cursor_u32(&section);

	if (!section.overrun)
		buffer_printf(out, "# compressed : %s, level = %u, ratio = %u\n",
			      type == COMPRESSION_ZSTD ? "Zstd" : "Unknown", level, ratio);
}

static const char *clock_name(uint32_t id)
{
	static const char *const names[] = { [CLOCK_REALTIME] = "realtime",
					     [CLOCK_MONOTONIC] = "monotonic",
					     [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
					     [CLOCK_BOOTTIME] = "boottime",
					     [CLOCK_TAI] = "tai" };

	return id < ARRAY_SIZE(names) && names[id] ? names[id] : "unknown";
}

static void print_clock(struct buffer *out, const struct metadata *metadata)
{
	struct cursor section = metadata_feature(metadata, FEATURE_CLOCK_DATA);
	uint64_t wall = metadata->reference_wall_time, clock = metadata->reference_clock_time;
	struct tm parts = local_time(wall);
	char date[64];

	cursor_u32(&section); /* a version */

	uint32_t id = cursor_u32(&section);

	if (section.overrun || !strftime(date, sizeof(date), "%F %T", &parts))
		return;
	buffer_printf(out, "# clockid: %s (%u)\n", clock_name(id), id);
	buffer_printf(out, "# reference time: %s.%06" PRIu64 " = %s (TOD) = %s (%s)\n", date,
		      wall % SECOND / 1000, seconds_text(wall, false).text, seconds_text(clock, true).text,
		      clock_name(id));
}

static void print_hybrid_topology(struct buffer *out, struct cursor section)
{
	uint32_t count = cursor_u32(&section);

	if (count)
		buffer_string(out, "# hybrid cpu system:\n");
	for (; count && section.left; count--) {
		buffer_string(out, "# ");
		text_append(out, feature_string(&section));
		buffer_string(out, " cpu list : ");
		text_append(out, feature_string(&section));
		buffer_char(out, '\n');
	}
}

/* A count and so many pairs. Where `pmu` is NULL, the name of the PMU follows them. */
static void print_capabilities(struct buffer *out, struct cursor *section, const char *pmu)
{
	uint32_t count = cursor_u32(section);
	struct cursor pairs = *section;

	for (uint64_t i = 0; i < 2 * (uint64_t)count && !section->overrun; i++)
		feature_string(section);
	if (!pmu)
		pmu = feature_string(section);
	if (!count || section->overrun)
		return;
	buffer_string(out, "# ");
	text_append(out, pmu);
	buffer_string(out, " pmu capabilities: ");
	for (uint32_t i = 0; i < count; i++) {
		buffer_string(out, i ? ", " : "");
		text_append(out, feature_string(&pairs));
		buffer_char(out, '=');
		text_append(out, feature_string(&pairs));
	}
	buffer_char(out, '\n');
}

static void print_pmu_capabilities(struct buffer *out, const struct metadata *metadata)
{
	struct cursor core = metadata_feature(metadata, FEATURE_CPU_PMU_CAPS);
	struct cursor others = metadata_feature(metadata, FEATURE_PMU_CAPS);

	print_capabilities(out, &core, "cpu");
	for (uint32_t count = cursor_u32(&others); count && others.left; count--)
		print_capabilities(out, &others, NULL);
}

static void print_cpu_description(struct buffer *out, const struct metadata *metadata)
{
	struct cursor machine = metadata_feature(metadata, FEATURE_E_MACHINE);
	uint32_t number = cursor_u32(&machine), flags = cursor_u32(&machine);

	if (!machine.overrun)
		buffer_printf(out, "# e_machine : %u\n#   e_flags : %u\n", number, flags);
	if (metadata_cache_line_size(metadata))
		buffer_printf(out, "# cacheline size: %u\n", metadata_cache_line_size(metadata));
}

/* Of those that perf 6 knows. */
static void print_missing_features(struct buffer *out, const struct metadata *metadata)
{
	static const char *const names[] = { NULL,
					     "TRACING_DATA",
					     "BUILD_ID",
					     "HOSTNAME",
					     "OSRELEASE",
					     "VERSION",
					     "ARCH",
					     "NRCPUS",
					     "CPUDESC",
					     "CPUID",
					     "TOTAL_MEM",
					     "CMDLINE",
					     "EVENT_DESC",
					     "CPU_TOPOLOGY",
					     "NUMA_TOPOLOGY",
					     "BRANCH_STACK",
					     "PMU_MAPPINGS",
					     "GROUP_DESC",
					     "AUXTRACE",
					     "STAT",
					     "CACHE",
					     "SAMPLE_TIME",
					     "MEM_TOPOLOGY",
					     "CLOCKID",
					     "DIR_FORMAT",
					     "BPF_PROG_INFO",
					     "BPF_BTF",
					     "COMPRESSED",
					     "CPU_PMU_CAPS",
					     "CLOCK_DATA",
					     "HYBRID_TOPOLOGY",
					     "PMU_CAPS" };

	buffer_string(out, "# missing features: ");
	for (size_t feature = FEATURE_TRACING_DATA; feature < ARRAY_SIZE(names); feature++)
		if (!metadata->features[feature].bytes)
			buffer_printf(out, "%s ", names[feature]);
	buffer_char(out, '\n');
}

struct error *header_print(struct buffer *out, const struct metadata *metadata, bool with_topology)
{
	buffer_string(out, "# ========\n");
	print_file(out, metadata);
	print_machine(out, metadata);
	vector_for_each(event, &metadata->events)
		print_event(out, *event);
	if (with_topology)
		topology_print(out, metadata);
	if (metadata->features[FEATURE_BRANCH_STACK].bytes)
		buffer_string(out, "# contains samples with branch stack\n");
	print_pmu_mappings(out, metadata_feature(metadata, FEATURE_PMU_MAPPINGS));
	print_groups(out, metadata);
	if (metadata->features[FEATURE_AUXTRACE].bytes)
		buffer_string(out, "# contains AUX area data (e.g. instruction trace)\n");
	print_sample_times(out, metadata);
	print_clock_resolution(out, metadata_feature(metadata, FEATURE_CLOCKID));
	print_compression(out, metadata_feature(metadata, FEATURE_COMPRESSED));
	print_clock(out, metadata);
	print_hybrid_topology(out, metadata_feature(metadata, FEATURE_HYBRID_TOPOLOGY));
	print_pmu_capabilities(out, metadata);
	print_cpu_description(out, metadata);
	/* A pipe's list is never known to be complete. */
	if (!metadata->pipe_mode)
		print_missing_features(out, metadata);
	if (metadata->unknown_features)
		buffer_printf(out, "# unknown features : %u, skipped\n", metadata->unknown_features);
	buffer_string(out, "# ========\n#\n");
	TRY_ALLOC(!out->failed);
	return NULL;
}
