/* The feature sections that the rest of sonde needs, taken into the metadata. */
#include <inttypes.h>

#include "base/text.h"
#include "format/metadata.h"
#include "format/tracing_data.h"

const char *feature_string(struct cursor *section)
{
	struct cursor field = cursor_split(section, cursor_u32(section));

	return cursor_string(&field);
}

static struct error *read_build_ids(struct metadata *metadata, struct cursor *section)
{
	/* The oldest entries have no pid. Read as if they had, the kernel's path loses its first 4 bytes. */
	enum {
		PATH_WITHOUT_PID = RECORD_HEADER_SIZE + 24
	};
	bool has_pid = section->left < PATH_WITHOUT_PID + sizeof(KERNEL_PATH) ||
		       memcmp(section->at + PATH_WITHOUT_PID, KERNEL_PATH, sizeof(KERNEL_PATH)) != 0;

	for (struct record record; cursor_record(section, &record);)
		TRY(metadata_add_build_id(metadata, &record, has_pid));
	return NULL;
}

static struct error *read_command_line(struct metadata *metadata, struct cursor *section)
{
	metadata->command_line.count = 0;
	for (uint32_t count = cursor_u32(section); count && !section->overrun; count--)
		TRY_ALLOC(vector_push(&metadata->command_line, feature_string(section)));
	return NULL;
}

static void read_event_names(struct metadata *metadata, struct cursor *section)
{
	uint32_t count = cursor_u32(section);
	uint32_t attr_size = cursor_u32(section);

	for (uint32_t i = 0; i < count && !section->overrun; i++) {
		cursor_bytes(section, attr_size);

		uint32_t id_count = cursor_u32(section);
		const char *name = feature_string(section);
		struct cursor ids = cursor_split(section, (uint64_t)id_count * 8);
		struct event *event = id_count ? metadata_event_of_id(metadata, cursor_u64(&ids)) : NULL;

		if (!event && i < metadata->events.count)
			event = metadata->events.items[i];
		if (event && *name && !section->overrun)
			event_set_name(event, name);
	}
}

static void read_groups(struct metadata *metadata, struct cursor *section)
{
	uint64_t next = 0;

	for (uint32_t count = cursor_u32(section); count && !section->overrun; count--) {
		const char *name = feature_string(section);
		uint64_t leader = cursor_u32(section), end = leader + cursor_u32(section);

		for (next = max_u64(next, leader); next < min_u64(end, metadata->events.count); next++) {
			metadata->events.items[next]->leader = leader;
			metadata->events.items[next]->group_name = name;
		}
	}
}

/* simpleperf names its events in lines of "name,type,config". */
static struct error *read_simpleperf_names(struct metadata *metadata, const char *lines)
{
	for (size_t length, i = 0; *lines && i < metadata->events.count;
	     lines += length + !!lines[length], i++) {
		struct event *event = metadata->events.items[i];
		CLEANUP(buffer_free) struct buffer ending = { 0 };

		length = strcspn(lines, "\n");
		buffer_printf(&ending, ",%u,%" PRIu64, event->attr.type, (uint64_t)event->attr.config);
		TRY_ALLOC(!ending.failed);
		if (length > ending.size &&
		    !memcmp(lines + length - ending.size, ending.bytes, ending.size)) {
			const char *name = arena_copy(&metadata->arena, lines, length - ending.size);

			TRY_ALLOC(name);
			event_set_name(event, name);
		}
	}
	return NULL;
}

static struct error *read_simpleperf_info(struct metadata *metadata, struct cursor section)
{
	while (section.left) {
		const char *key = cursor_string(&section), *value = cursor_string(&section);

		if (!strcmp(key, "event_type_info"))
			TRY(read_simpleperf_names(metadata, value));
	}
	return NULL;
}

static struct error *read_chunks(struct metadata *metadata, struct cursor *section)
{
	CLEANUP(notes_free) struct notes repeated = { 0 }; /* the stream gives the same */

	for (struct record record; cursor_record(section, &record);)
		if (record.type == RECORD_FINISHED_INIT)
			TRY(metadata_add_record(metadata, &record, &repeated));
	return NULL;
}

static struct error *read_feature(struct metadata *metadata, uint64_t feature, struct cursor *section)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		return tracing_data_name_events(metadata);
	case FEATURE_BUILD_ID:
		return read_build_ids(metadata, section);
	case FEATURE_HOSTNAME:
		metadata->hostname = feature_string(section);
		break;
	case FEATURE_OSRELEASE:
		metadata->os_release = feature_string(section);
		break;
	case FEATURE_VERSION:
		metadata->tool_version = feature_string(section);
		break;
	case FEATURE_ARCH:
		metadata->arch_name = feature_string(section);
		metadata->arch = arch_from_name(metadata->arch_name);
		break;
	case FEATURE_NRCPUS:
		metadata->cpus_available = cursor_u32(section);
		metadata->cpus_online = cursor_u32(section);
		break;
	case FEATURE_CPUDESC:
		metadata->cpu_description = feature_string(section);
		break;
	case FEATURE_CPUID:
		metadata->cpu_id = feature_string(section);
		break;
	case FEATURE_TOTAL_MEM:
		metadata->memory_kb = cursor_u64(section);
		break;
	case FEATURE_CMDLINE:
		return read_command_line(metadata, section);
	case FEATURE_EVENT_DESC:
		read_event_names(metadata, section);
		break;
	case FEATURE_GROUP_DESC:
		read_groups(metadata, section);
		break;
	case FEATURE_SAMPLE_TIME:
		metadata->first_sample_time = cursor_u64(section);
		metadata->last_sample_time = cursor_u64(section);
		break;
	case FEATURE_CLOCK_DATA:
		cursor_bytes(section, 8); /* a version and the clock's id */
		metadata->reference_wall_time = cursor_u64(section);
		metadata->reference_clock_time = cursor_u64(section);
		break;
	case FEATURE_SONDE_CHUNKS:
		return read_chunks(metadata, section);
	case FEATURE_SIMPLEPERF_META_INFO:
		return read_simpleperf_info(metadata, *section);
	default:
		metadata->unknown_features += feature >= FEATURE_KNOWN_END;
	}
	return NULL;
}

struct error *metadata_add_feature(struct metadata *metadata, uint64_t feature, struct cursor section,
				   struct notes *notes)
{
	if (feature >= PERF_FEATURE_BITS) {
		metadata->unknown_features++;
		return NULL;
	}
	section.at = arena_copy(&metadata->arena, section.at, section.left);
	TRY_ALLOC(section.at);
	metadata->features[feature] = (struct feature_section){ section.at, section.left };

	/* perf leaves a section empty where it could not find out the value. */
	if (section.left)
		TRY(read_feature(metadata, feature, &section));
	if (section.overrun)
		notes_add(notes, "%s: feature section %" PRIu64 " is cut short; the rest of it is ignored",
			  metadata->path, feature);
	return NULL;
}
