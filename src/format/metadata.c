/* Events and identities, and the records that carry them. The feature sections are in features.c. */
#include "format/metadata.h"
#include "format/calls.h"
#include "format/heap.h"

#include "format/capture.h"
#include "format/jit_chunk.h"
#include "format/managed.h"
#include "format/wall.h"

enum {
	MAX_EVENTS = 1 << 16,
	SIMPLEPERF_RECORD_EVENT_ID = 32774,
	SIMPLEPERF_RECORD_TRACING_DATA = 32777,
};

static struct error *add_id(struct metadata *metadata, struct event *event, uint64_t id)
{
	uint32_t *index = map_put(&metadata->event_of_id, &id);

	TRY_ALLOC(index && vector_push(&event->ids, id));
	*index = event->index;
	return NULL;
}

struct error *metadata_add_event(struct metadata *metadata, struct cursor attr, struct cursor ids)
{
	if (attr.left < PERF_ATTR_SIZE_VER0)
		return error_new(ERROR_FORMAT, "%s: an event's description is damaged", metadata->path);
	if (metadata->events.count == MAX_EVENTS)
		return error_new(ERROR_FORMAT, "%s has more than %d events", metadata->path, MAX_EVENTS);

	struct event *event = arena_zero(&metadata->arena, 1, sizeof(*event));

	TRY_ALLOC(event);
	event_read_attr(event, attr);
	event->index = event->leader = metadata->events.count;

	const char *name = event_default_name(&event->attr, &metadata->arena);

	TRY_ALLOC(name && vector_push(&metadata->events, event));
	event_set_name(event, name);
	while (ids.left >= 8)
		TRY(add_id(metadata, event, cursor_u64(&ids)));
	return NULL;
}

struct event *metadata_event_of_id(const struct metadata *metadata, uint64_t id)
{
	const uint32_t *index = map_get(&metadata->event_of_id, &id);

	if (index)
		return metadata->events.items[*index];
	return metadata->events.count == 1 || (!id && metadata->events.count) ? metadata->events.items[0]
									      : NULL;
}

struct error *metadata_add_build_id(struct metadata *metadata, const struct record *record, bool has_pid)
{
	uint8_t mode = record_mode(record);
	struct build_id_record entry;

	if (!record_read_build_id(record, has_pid, &entry) || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER ||
	    !memcmp(entry.id.bytes, (uint8_t[BUILD_ID_MAX]){ 0 }, BUILD_ID_MAX))
		return NULL;
	/* perf files the kernel's id under the vmlinux that it found, if it found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && strstr(entry.path, "vmlinux") && !strstr(entry.path, ".ko"))
		entry.path = KERNEL_PATH;

	struct path_build_id *known = map_put_bytes(&metadata->build_ids, entry.path, strlen(entry.path));

	TRY_ALLOC(known);
	known->conflicting |= known->id.size && !build_id_equal(&known->id, &entry.id);
	known->id = entry.id;
	return NULL;
}

const struct path_build_id *metadata_build_id(const struct metadata *metadata, const char *path)
{
	uint32_t index = interner_find(&metadata->build_ids.keys, path, strlen(path));

	return index == NO_ID ? NULL : &metadata->build_ids.values.items[index];
}

static struct error *add_file_identity(struct metadata *metadata, struct cursor body)
{
	struct file_identity_chunk chunk = { 0 };

	chunk.major = cursor_u32(&body);
	chunk.minor = cursor_u32(&body);
	chunk.inode = cursor_u64(&body);
	chunk.generation = cursor_u64(&body);
	chunk.since = cursor_u64(&body);
	chunk.size = cursor_u64(&body);
	chunk.modified = cursor_u64(&body);
	for (size_t i = 0; i < sizeof(chunk.build_id); i++)
		chunk.build_id[i] = cursor_u8(&body);
	chunk.build_id_size = cursor_u8(&body);
	chunk.state = cursor_u8(&body);
	if (body.overrun)
		return NULL;
	cursor_u16(&body);
	chunk.names_hash = cursor_u64(&body);
	for (size_t i = 0; i < FINGERPRINT_PART_COUNT; i++)
		chunk.fingerprint.parts[i] = cursor_u32(&body);
	chunk.start = cursor_u64(&body);

	struct inode_key key = { chunk.major, chunk.minor, chunk.inode, chunk.generation };
	file_identities *identities = map_put(&metadata->identities, &key);

	TRY_ALLOC(identities && vector_push(identities, chunk));
	return NULL;
}

const struct file_identity_chunk *metadata_file_identity(const struct metadata *metadata,
							 struct inode_key key, uint64_t offset, uint64_t time)
{
	const file_identities *identities = map_get(&metadata->identities, &key);
	const struct file_identity_chunk *latest = NULL;

	if (!identities)
		return NULL;
	vector_for_each(chunk, identities) {
		if (chunk->since > time || (chunk->start && offset - chunk->start >= chunk->size))
			continue;
		if (!latest ||
		    (COMPARE(chunk->since, latest->since) ?: COMPARE(chunk->start, latest->start)) >= 0)
			latest = chunk;
	}
	return latest;
}

static void mark_unwound_events(struct metadata *metadata, struct cursor payload)
{
	vector_for_each(event, &metadata->events)
		(*event)->is_unwound = true;
	metadata->unwound_copy_size = cursor_u32(&payload);
	while (payload.left >= sizeof(uint32_t)) {
		uint32_t index = cursor_u32(&payload);

		if (index < metadata->events.count)
			metadata->events.items[index]->is_unwound = false;
	}
}

/* Whether this build knows the chunk, whichever part of it has a use for it. */
static bool is_known(const struct chunk *chunk)
{
	static const uint8_t versions[] = {
		[CHUNK_FILE_IDENTITY] = FILE_IDENTITY_VERSION,
		[CHUNK_MEMBER_IDENTITY] = FILE_IDENTITY_VERSION,
		[CHUNK_FEATURE] = FEATURE_CHUNK_VERSION,
		[CHUNK_UNWOUND_STACKS] = UNWOUND_STACKS_VERSION,
		[CHUNK_COPY_LIMIT] = COPY_LIMIT_VERSION,
		[CHUNK_WATCHED_FUNCTION] = WATCH_VERSION,
		[CHUNK_WATCH_END] = WATCH_VERSION,
		[CHUNK_CAPTURE_REQUEST] = CAPTURE_VERSION,
		[CHUNK_TIMED_FUNCTIONS] = CALLS_VERSION,
		[CHUNK_CALLS] = CALLS_VERSION,
		[CHUNK_MAPS_SNAPSHOT] = MAPS_SNAPSHOT_VERSION,
		[CHUNK_PHYSICAL_PAGES] = PHYSICAL_PAGES_VERSION,
		[CHUNK_KERNEL_BOOT] = KERNEL_BOOT_VERSION,
		[CHUNK_KERNEL_SYMBOLS] = KERNEL_SYMBOLS_VERSION,
		[CHUNK_MANAGED_FUNCTION] = MANAGED_CHUNK_VERSION,
		[CHUNK_RUNTIME_NOTE] = WARNING_VERSION,
		[CHUNK_THREAD_STATES] = THREAD_STATES_VERSION,
		[CHUNK_COMMAND_LINE] = COMMAND_LINE_VERSION,
		[CHUNK_RUN_TIMES] = RUN_TIMES_VERSION,
		[CHUNK_WARNING] = WARNING_VERSION,
		[CHUNK_HEAP_PROCESS] = HEAP_VERSION,
		[CHUNK_HEAP_BLOCKS] = HEAP_VERSION,
	};

	return chunk_is_about_jit(chunk) || (chunk->version && chunk->kind < ARRAY_SIZE(versions) &&
					     chunk->version == versions[chunk->kind]);
}

static struct error *add_feature_chunk(struct metadata *metadata, struct cursor payload, struct notes *notes)
{
	uint64_t feature = cursor_u64(&payload);

	return feature < PERF_FEATURE_BITS && !metadata->features[feature].bytes
		       ? metadata_add_feature(metadata, feature, payload, notes)
		       : NULL;
}

static void add_warning(struct metadata *metadata, struct chunk chunk, struct notes *notes)
{
	const char *text = cursor_string(&chunk.payload);

	if (*text)
		notes_add(notes, "%s", text);
	metadata->has_unsampled_time |= chunk.kind == CHUNK_WARNING && *text;
}

static struct error *add_chunk(struct metadata *metadata, const struct record *record, struct notes *notes)
{
	struct chunk chunk;

	if (!chunk_read(record, &chunk))
		return NULL;
	if (!is_known(&chunk)) {
		notes_add(notes, "%s holds data from a newer sonde, which this one skips; upgrade to use it",
			  metadata->path);
		return NULL;
	}
	switch (chunk.kind) {
	case CHUNK_FILE_IDENTITY:
	case CHUNK_MEMBER_IDENTITY:
		return add_file_identity(metadata, chunk.payload);
	case CHUNK_PHYSICAL_PAGES:
		return physical_pages_add(&metadata->physical_pages, chunk.payload);
	case CHUNK_KERNEL_SYMBOLS:
		return kept_kernel_add_symbols(&metadata->kernel, chunk.payload);
	case CHUNK_FEATURE:
		return add_feature_chunk(metadata, chunk.payload, notes);
	case CHUNK_KERNEL_BOOT:
		kept_kernel_add_boot(&metadata->kernel, chunk.payload);
		break;
	case CHUNK_MANAGED_FUNCTION:
		vector_for_each(event, &metadata->events)
			(*event)->has_managed_frames = !event_is_dummy(*event);
		break;
	case CHUNK_WARNING:
	case CHUNK_RUNTIME_NOTE:
		add_warning(metadata, chunk, notes);
		break;
	case CHUNK_RUN_TIMES:
		metadata->run_times.elapsed = cursor_u64(&chunk.payload);
		metadata->run_times.cpu = cursor_u64(&chunk.payload);
		metadata->run_times.system = cursor_u64(&chunk.payload);
		break;
	case CHUNK_COPY_LIMIT:
		metadata->copy_limit.limit = cursor_u32(&chunk.payload);
		metadata->copy_limit.ring_kilobytes = cursor_u32(&chunk.payload);
		metadata->copy_limit.was_cut = cursor_u32(&chunk.payload);
		break;
	case CHUNK_UNWOUND_STACKS:
		mark_unwound_events(metadata, chunk.payload);
		break;
	default:
		break;
	}
	return NULL;
}

static struct error *add_attr_record(struct metadata *metadata, struct cursor body)
{
	uint32_t size = body.left >= 8 ? load_u32(body.at + 4, body.swapped) : 0;
	struct cursor attr = cursor_split(&body, size ? size : PERF_ATTR_SIZE_VER0);

	return metadata_add_event(metadata, attr, body);
}

static struct error *update_event(struct metadata *metadata, struct cursor body)
{
	uint64_t what = cursor_u64(&body);
	struct event *event = metadata_event_of_id(metadata, cursor_u64(&body));
	const char *name = what == EVENT_UPDATE_NAME ? cursor_string(&body) : "";

	if (event && *name) {
		name = arena_string(&metadata->arena, name);
		TRY_ALLOC(name);
		event_set_name(event, name);
	}
	return NULL;
}

/* Old pipes name events by their config alone, which tells only tracepoints apart. */
static struct error *name_tracepoints(struct metadata *metadata, struct cursor body)
{
	uint64_t config = cursor_u64(&body);
	const char *name = body.left ? arena_copy(&metadata->arena, body.at, body.left) : "";

	TRY_ALLOC(name);
	vector_for_each(event, &metadata->events)
		if (*name && (*event)->attr.type == PERF_TYPE_TRACEPOINT && (*event)->attr.config == config)
			event_set_name(*event, name);
	return NULL;
}

static struct error *add_simpleperf_ids(struct metadata *metadata, struct cursor body)
{
	for (uint64_t count = cursor_u64(&body); count && body.left >= 16; count--) {
		uint64_t index = cursor_u64(&body), id = cursor_u64(&body);

		if (index < metadata->events.count)
			TRY(add_id(metadata, metadata->events.items[index], id));
	}
	return NULL;
}

const char *metadata_cgroup_path(const struct metadata *metadata, uint64_t id)
{
	const char *const *path = map_get(&metadata->cgroup_paths, &id);

	return path ? *path : NULL;
}

static struct error *add_cgroup(struct metadata *metadata, struct cursor body)
{
	uint64_t id = cursor_u64(&body);
	const char *path = cursor_string(&body);

	if (body.overrun || metadata_cgroup_path(metadata, id))
		return NULL;

	const char **known = map_put(&metadata->cgroup_paths, &id);

	TRY_ALLOC(known && (*known = arena_string(&metadata->arena, path)));
	return NULL;
}

struct error *metadata_add_record(struct metadata *metadata, const struct record *record, struct notes *notes)
{
	struct cursor body = record_body(record);

	switch (record->type) {
	case PERF_RECORD_CGROUP:
		return add_cgroup(metadata, body);
	case RECORD_HEADER_ATTR:
		return add_attr_record(metadata, body);
	case RECORD_HEADER_EVENT_TYPE:
		return name_tracepoints(metadata, body);
	case RECORD_HEADER_BUILD_ID:
		return metadata_add_build_id(metadata, record, true);
	case RECORD_EVENT_UPDATE:
		return update_event(metadata, body);
	case RECORD_HEADER_FEATURE: {
		uint64_t feature = cursor_u64(&body);

		/* The list ends with an empty feature one past the last that the writer knew. */
		return body.left ? metadata_add_feature(metadata, feature, body, notes) : NULL;
	}
	case RECORD_FINISHED_INIT:
		return add_chunk(metadata, record, notes);
	case SIMPLEPERF_RECORD_TRACING_DATA:
		return metadata_add_feature(metadata, FEATURE_TRACING_DATA,
					    cursor_split(&body, cursor_u32(&body)), notes);
	case SIMPLEPERF_RECORD_EVENT_ID:
		return add_simpleperf_ids(metadata, body);
	default:
		return NULL;
	}
}

uint64_t metadata_wall_time(const struct metadata *metadata, uint64_t time)
{
	return metadata->reference_wall_time
		       ? metadata->reference_wall_time + (time - metadata->reference_clock_time)
		       : 0;
}

void metadata_free(struct metadata *metadata)
{
	vector_for_each(event, &metadata->events)
		vector_free(&(*event)->ids);
	vector_for_each(identities, &metadata->identities.values)
		vector_free(identities);
	vector_free(&metadata->events);
	vector_free(&metadata->command_line);
	map_free(&metadata->event_of_id);
	map_free(&metadata->build_ids);
	map_free(&metadata->identities);
	map_free(&metadata->cgroup_paths);
	physical_pages_free(&metadata->physical_pages);
	kept_kernel_free(&metadata->kernel);
	arena_free(&metadata->arena);
}

struct error *metadata_check_events(const struct metadata *metadata)
{
	if (metadata->events.count)
		return NULL;
	return error_with_cure(
		error_new(ERROR_FORMAT, "%s ends before it describes any event", metadata->path),
		"the recorder failed or the data was cut short; record it again");
}
