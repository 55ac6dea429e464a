#include "record/system/topology.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "format/encode.h"
#include "format/physical.h"
#include "record/system/pmu.h"

enum {
	MAX_BLOCKS = 1 << 24
};

#define ALL_MEMORY (1ULL << 52)

/* Parses entries such as "node3" and "memory17". */
static bool number_after(const char *name, const char *prefix, uint64_t *number)
{
	return text_starts_with(name, prefix) && text_to_u64(name + strlen(prefix), number);
}

/* The struct starts out zeroed. */
struct nodes {
	const char *system; /* sysfs's directory of that name */
	struct names entries; /* of its directory "node" */
	uint32_t count;
};

static struct error *nodes_read(struct nodes *nodes)
{
	struct arena *arena = &nodes->entries.arena;
	uint64_t number;

	nodes->system = arena_printf(arena, "%s/devices/system", machine_sysfs());

	const char *directory = nodes->system ? arena_printf(arena, "%s/node", nodes->system) : NULL;

	TRY_ALLOC(directory);
	TRY(names_read(&nodes->entries, directory));
	vector_for_each(name, &nodes->entries.list)
		nodes->count += number_after(*name, "node", &number);
	return NULL;
}

static void nodes_free(struct nodes *nodes)
{
	names_free(&nodes->entries);
}

/* Leaves `text` empty if there is no such file. */
static struct error *read_text(struct nodes *nodes, const char *directory, const char *file,
			       struct buffer *text)
{
	const char *path = arena_printf(&nodes->entries.arena, "%s/%s/%s", nodes->system, directory, file);

	TRY_ALLOC(path);
	text->size = 0;
	error_destroy(file_read_all(path, text));
	return NULL;
}

static uint64_t kilobytes_of(struct buffer *meminfo, const char *label)
{
	const char *line = strstr(buffer_text(meminfo), label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static struct error *encode_cpus(struct nodes *nodes, const char *name, uint64_t number,
				 struct buffer *feature)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const char *directory = arena_printf(&nodes->entries.arena, "node/%s", name);

	TRY_ALLOC(directory);
	TRY(read_text(nodes, directory, "meminfo", &text));
	encode_u32(feature, number);
	encode_u64(feature, kilobytes_of(&text, "MemTotal:"));
	encode_u64(feature, kilobytes_of(&text, "MemFree:"));
	TRY(read_text(nodes, directory, "cpulist", &text));
	text.size = strcspn(buffer_text(&text), "\n");
	encode_feature_text(feature, buffer_text(&text));
	return NULL;
}

static void encode_only_node(const struct machine *machine, struct buffer *feature)
{
	char cpus[32];

	snprintf(cpus, sizeof(cpus), "0-%u", *vector_last(&machine->online_cpus));
	encode_u32(feature, 1);
	encode_u32(feature, 0);
	encode_u64(feature, machine_memory_size() / 1024);
	encode_u64(feature, (uint64_t)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024);
	encode_feature_text(feature, cpus);
}

/* A kernel without NUMA has one node with all CPUs. */
static struct error *add_nodes(struct topology *topology, const struct machine *machine)
{
	CLEANUP(nodes_free) struct nodes nodes = { 0 };
	struct buffer *feature = &topology->features[FEATURE_NUMA_TOPOLOGY];
	uint64_t number;

	TRY(nodes_read(&nodes));
	if (nodes.count)
		encode_u32(feature, nodes.count);
	else
		encode_only_node(machine, feature);
	vector_for_each(name, &nodes.entries.list)
		if (number_after(*name, "node", &number))
			TRY(encode_cpus(&nodes, *name, number, feature));
	TRY_ALLOC(!feature->failed);
	return NULL;
}

static struct error *read_blocks(const char *system, const char *node, u64_vector *bitmap)
{
	CLEANUP(names_free) struct names entries = { 0 };
	const char *directory = arena_printf(&entries.arena, "%s/node/%s", system, node);
	uint64_t block;

	TRY_ALLOC(directory);
	TRY(names_read(&entries, directory));
	vector_for_each(entry, &entries.list) {
		if (!number_after(*entry, "memory", &block) || block >= MAX_BLOCKS)
			continue;
		TRY_ALLOC(block / 64 < bitmap->count || vector_resize(bitmap, block / 64 + 1));
		bitmap->items[block / 64] |= 1ULL << block % 64;
	}
	return NULL;
}

/* A kernel without memory hotplug lists no blocks. If there is one node, it has all the memory. */
static struct error *encode_blocks(const char *system, const char *name, uint64_t number, bool has_all,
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

static struct error *add_memory(struct topology *topology)
{
	CLEANUP(nodes_free) struct nodes nodes = { 0 };
	CLEANUP(buffer_free) struct buffer size_text = { 0 };
	struct buffer *feature = &topology->features[FEATURE_MEM_TOPOLOGY];
	uint64_t number;

	TRY(nodes_read(&nodes));
	TRY(read_text(&nodes, "memory", "block_size_bytes", &size_text));

	uint64_t block_size = strtoull(buffer_text(&size_text), NULL, 16);

	if (!nodes.count || (!block_size && nodes.count > 1))
		return NULL;
	encode_u64(feature, MEMORY_TOPOLOGY_VERSION);
	encode_u64(feature, block_size ? block_size : ALL_MEMORY);
	encode_u64(feature, nodes.count);
	vector_for_each(name, &nodes.entries.list)
		if (number_after(*name, "node", &number))
			TRY(encode_blocks(nodes.system, *name, number, !block_size, feature));
	TRY_ALLOC(!feature->failed);
	return NULL;
}

static struct error *add_pmus(struct topology *topology)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	struct buffer *names = &topology->features[FEATURE_PMU_MAPPINGS];
	struct buffer *cores = &topology->features[FEATURE_HYBRID_TOPOLOGY];
	uint32_t core_count = 0;

	TRY(pmus_read(&pmus));
	if (pmus.list.count)
		encode_u32(names, pmus.list.count);
	vector_for_each(pmu, &pmus.list) {
		encode_u32(names, pmu->type);
		encode_feature_text(names, pmu->name);
		core_count += pmu->is_core;
	}
	if (pmus.is_hybrid) {
		encode_u32(cores, core_count);
		for (const struct pmu *core = NULL; (core = pmu_next_core(&pmus, core));) {
			encode_feature_text(cores, core->name);
			encode_feature_text(cores, core->cpus);
		}
	}
	TRY_ALLOC(!names->failed && !cores->failed);
	return NULL;
}

struct error *topology_read(struct topology *topology, const struct machine *machine,
			    const struct counters *counters)
{
	bool has_addresses = false, uses_pmus = false;

	vector_for_each(counter, &counters->events) {
		has_addresses |= !!(counter->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR));
		uses_pmus |= attr_needs_pmu(&counter->attr);
	}
	TRY(add_nodes(topology, machine));
	TRY(has_addresses ? add_memory(topology) : NULL);
	return uses_pmus ? add_pmus(topology) : NULL;
}

void topology_free(struct topology *topology)
{
	for (size_t i = 0; i < ARRAY_SIZE(topology->features); i++)
		buffer_free(&topology->features[i]);
}
