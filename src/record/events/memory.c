#include "record/events/memory.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "format/encode.h"
#include "format/physical.h"
#include "record/counters/open.h"
#include "record/system/pmu.h"

enum {
	MOST_BLOCKS = 1 << 24
};

#define ALL_MEMORY (1ULL << 52)

static void start_event(struct buffer *events)
{
	buffer_string(events, events->size ? "," : "");
}

/* Since Sapphire Rapids, loads have their data source only in a group that an auxiliary event leads. */
static void add_pebs(const struct pmu *core, uint64_t least_latency, struct buffer *events)
{
	CLEANUP(buffer_free) struct buffer format = { 0 };
	bool has_leader = pmu_has_event(core, "mem-loads-aux");

	if (pmu_has_event(core, "mem-loads")) {
		start_event(events);
		if (has_leader)
			buffer_printf(events, "{%s/mem-loads-aux/,", core->name);
		buffer_printf(events, "%s/mem-loads", core->name);
		if (pmu_read_entry(core, "format", "ldlat", "", &format))
			buffer_printf(events, ",ldlat=%" PRIu64, least_latency);
		buffer_string(events, has_leader ? "/}:P" : "/P");
	}
	if (pmu_has_event(core, "mem-stores")) {
		start_event(events);
		buffer_printf(events, "%s/mem-stores/P", core->name);
	}
}

struct error *memory_events_choose(uint64_t least_latency, struct buffer *events)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_read(&pmus));
	for (const struct pmu *core = NULL; (core = pmu_next_core(&pmus, core));)
		add_pebs(core, least_latency, events);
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
	int fd = counter_open_attr(&attr, (struct open_site){ 0, -1, -1, -1 });

	if (fd < 0)
		return -fd;
	close(fd);
	return 0;
}

int memory_fields_refusal(uint64_t fields)
{
	return try_fields(0) ? 0 : try_fields(fields);
}

/* For the entries "node3" and "memory17". */
static bool number_after(const char *name, const char *prefix, uint64_t *number)
{
	return text_starts_with(name, prefix) && text_to_u64(name + strlen(prefix), number);
}

static struct error *read_blocks(const char *system, const char *node, u64_vector *bitmap)
{
	CLEANUP(names_free) struct names entries = { 0 };
	const char *folder = arena_printf(&entries.arena, "%s/node/%s", system, node);
	uint64_t block;

	TRY_ALLOC(folder);
	TRY(names_read(&entries, folder));
	vector_for_each(entry, &entries.list) {
		if (!number_after(*entry, "memory", &block) || block >= MOST_BLOCKS)
			continue;
		TRY_ALLOC(block / 64 < bitmap->count || vector_resize(bitmap, block / 64 + 1));
		bitmap->items[block / 64] |= 1ULL << block % 64;
	}
	return NULL;
}

/* A kernel without memory hotplug lists no blocks. With one node, that has them all. */
static struct error *encode_node(const char *system, const char *name, uint64_t number, bool has_all,
				 struct buffer *feature)
{
	CLEANUP(vector_cleanup) u64_vector bitmap = { 0 };

	if (has_all)
		TRY_ALLOC(vector_push(&bitmap, 1));
	else
		TRY(read_blocks(system, name, &bitmap));
	TRY_ALLOC(bitmap.count || vector_push(&bitmap, 0));
	encode_u64(feature, number);
	encode_u64(feature, 64 * bitmap.count);
	encode_u64(feature, 64 * bitmap.count);
	buffer_append(feature, bitmap.items, bitmap.count * sizeof(uint64_t));
	return NULL;
}

struct error *memory_topology_encode(struct buffer *feature)
{
	CLEANUP(names_free) struct names nodes = { 0 };
	CLEANUP(buffer_free) struct buffer size_text = { 0 };
	const char *system = arena_printf(&nodes.arena, "%s/devices/system", getenv("SYSFS_PATH") ?: "/sys");
	const char *folder = system ? arena_printf(&nodes.arena, "%s/node", system) : NULL;
	const char *size_path =
		system ? arena_printf(&nodes.arena, "%s/memory/block_size_bytes", system) : NULL;
	uint64_t count = 0, number;

	TRY_ALLOC(folder && size_path);
	TRY(names_read(&nodes, folder));
	error_destroy(file_read_all(size_path, &size_text));
	vector_for_each(name, &nodes.list)
		count += number_after(*name, "node", &number);

	uint64_t block_size = strtoull(buffer_text(&size_text), NULL, 16);

	if (!count || (!block_size && count > 1))
		return NULL;
	encode_u64(feature, MEMORY_TOPOLOGY_VERSION);
	encode_u64(feature, block_size ? block_size : ALL_MEMORY);
	encode_u64(feature, count);
	vector_for_each(name, &nodes.list)
		if (number_after(*name, "node", &number))
			TRY(encode_node(system, *name, number, !block_size, feature));
	TRY_ALLOC(!feature->failed);
	return NULL;
}
