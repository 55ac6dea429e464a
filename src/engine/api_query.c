/* Questions to an open recording: its metadata, events, warnings and mappings. */
#include <inttypes.h>
#include <sys/mman.h>

#include "engine/api.h"
#include "engine/internal.h"

const struct sonde_metadata *sonde_get_metadata(struct sonde_recording *recording)
{
	const struct metadata *metadata = recording->metadata;

	recording->shown_metadata = (struct sonde_metadata){
		.size = sizeof(recording->shown_metadata),
		.hostname = metadata->hostname,
		.os_release = metadata->os_release,
		.arch = metadata->arch_name,
		.cpu_description = metadata->cpu_description,
		.recorder_version = metadata->tool_version,
		.command_line = metadata->command_line.items,
		.command_line_count = metadata->command_line.count,
		.memory = metadata->memory_kb * 1024,
		.reference_time = metadata->reference_clock_time,
		.reference_wall_time = metadata->reference_wall_time,
		.cpus_online = metadata->cpus_online,
		.big_endian = metadata->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__),
	};
	return &recording->shown_metadata;
}

struct error *api_add_events(struct sonde_recording *recording)
{
	while (recording->events.count < recording->metadata->events.count) {
		const struct event *event = recording->metadata->events.items[recording->events.count];
		struct sonde_event *shown = arena_alloc(&recording->arena, sizeof(*shown));

		TRY_ALLOC(shown && vector_push(&recording->events, shown));
		*shown = (struct sonde_event){
			.size = sizeof(*shown),
			.name = event->name,
			.leader = shown,
			.attr = &event->attr,
			.attr_size = sizeof(event->attr),
			.sample_type = event->attr.sample_type,
			.index = event->index,
		};
	}
	return NULL;
}

/* Later records can name an event, put it in a group and add to its losses. */
static struct sonde_event *refresh_event(struct sonde_recording *recording, size_t index)
{
	const struct event *event = recording->metadata->events.items[index];
	struct sonde_event *shown = recording->events.items[index];

	shown->name = event->name;
	shown->leader = recording->events.items[event->leader];
	shown->lost = recording->engine ? scan_counts_lost(&recording->engine->scanner.counts, event) : 0;
	return shown;
}

const struct sonde_event *api_event(struct sonde_recording *recording, const struct event *event)
{
	if (!event)
		return NULL;
	if (event->leader != event->index)
		refresh_event(recording, event->leader);
	return refresh_event(recording, event->index);
}

const struct sonde_event *sonde_get_event(struct sonde_recording *recording, size_t index)
{
	return index < recording->events.count
		       ? api_event(recording, recording->metadata->events.items[index])
		       : NULL;
}

const void *sonde_get_feature(struct sonde_recording *recording, uint32_t feature, size_t *size)
{
	*size = feature < PERF_FEATURE_BITS ? recording->metadata->features[feature].size : 0;
	return feature < PERF_FEATURE_BITS ? recording->metadata->features[feature].bytes : NULL;
}

const char *sonde_get_warning(struct sonde_recording *recording, size_t index)
{
	const struct notes *notes = recording->engine ? &recording->engine->notes : &recording->reader_notes;

	return index < notes_count(notes) ? notes_get(notes, index) : NULL;
}

static struct sonde_mapping *copy_mapping(struct sonde_recording *recording, const struct mapping *mapping)
{
	const struct mmap_record *record = &mapping->record;
	const struct build_id *id =
		record->build_id.size ? &record->build_id : &mapping->object->identity.build_id;
	struct sonde_mapping *shown = arena_alloc(&recording->arena, sizeof(*shown));
	char *id_text = id->size ? arena_alloc(&recording->arena, BUILD_ID_TEXT_SIZE) : NULL;

	if (!shown || (id->size && !id_text))
		return NULL;
	*shown = (struct sonde_mapping){
		.size = sizeof(*shown),
		.address = mapping->range.start,
		.length = mapping->range.end - mapping->range.start,
		.offset = record->offset,
		.time = metadata_is_timed(recording->metadata) ? mapping->range.born : 0,
		.path = record->path ? record->path : mapping->object->path,
		.build_id = id_text ? build_id_format(id, id_text) : NULL,
		.inode = record->inode,
		.generation = record->generation,
		.major = record->major,
		.minor = record->minor,
		.protection = record->protection | (record->executable ? PROT_EXEC : 0),
		.flags = record->flags,
	};
	return shown;
}

struct error *api_mapping(struct sonde_recording *recording, const struct space *space, uint64_t moment,
			  struct runtime_address at, const struct sonde_mapping **mapping)
{
	const struct space *kernel = timeline_space(recording->engine->timeline, &(struct task_state){ 0 },
						    PERF_RECORD_MISC_KERNEL);
	const struct mapping *found = space_place(space, at, moment).mapping;

	*mapping = NULL;
	if (!found)
		found = space_place(kernel, at, moment).mapping;
	if (!found || !found->object)
		return NULL;

	uintptr_t key = (uintptr_t)found;
	struct sonde_mapping **shown = map_put(&recording->mappings, &key);

	TRY_ALLOC(shown);
	if (!*shown)
		*shown = copy_mapping(recording, found);
	TRY_ALLOC(*shown);
	*mapping = *shown;
	return NULL;
}

static struct error *find_mapping(struct sonde_recording *recording, int32_t pid, uint64_t time,
				  struct runtime_address at, const struct sonde_mapping **mapping)
{
	const struct engine *engine = recording->engine;
	bool timed = metadata_is_timed(recording->metadata);
	uint64_t moment = timed ? time : recording->moment;

	*mapping = NULL;
	if (!engine)
		return error_with_cure(error_new(ERROR_USAGE, "mappings are not followed with SONDE_RAW"),
				       "open the recording without it");
	if (timed && time > engine->scanner.horizon)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "%s has not been read up to time %" PRIu64 " yet",
						 recording->metadata->path, time),
				       "read its records up to that time first");
	return api_mapping(recording, timeline_task(engine->timeline, pid, pid, moment).space, moment, at,
			   mapping);
}

struct sonde_error *sonde_find_mapping(struct sonde_recording *recording, int32_t pid, uint64_t time,
				       uint64_t address, const struct sonde_mapping **mapping)
{
	return api_error(find_mapping(recording, pid, time, RUNTIME_ADDRESS(address), mapping));
}
