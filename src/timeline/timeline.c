#include "timeline/timeline.h"

#include <sys/mman.h>

#include "base/sort.h"
#include "base/text.h"
#include "format/jit_mapping.h"
#include "timeline/fork_index.h"
#include "timeline/huge_text.h"
#include "timeline/jit/archive.h"

struct queued {
	uint64_t moment; /* those of one moment stay in the order of arrival */
	uint8_t *bytes;
};

struct timeline {
	const struct metadata *metadata;
	struct notes *notes;
	VECTOR(struct queued) queue;
	struct space kernel;
	struct tasks tasks;
	struct objects objects;
	struct jit_sources jit_sources;
	struct managed_functions managed;
	struct thread_states states;
	struct calls calls;
	struct heap_blocks heap;
	bool keeps_states, keeps_calls, keeps_heap;
	struct managed_functions wall_labels;
	struct interner paths;
	struct arena mappings;
};

struct error *timeline_create(const struct metadata *metadata, const char *symfs, struct notes *notes,
			      struct timeline **timeline)
{
	struct timeline *made = calloc(1, sizeof(*made));

	*timeline = made;
	TRY_ALLOC(made);
	made->metadata = metadata;
	made->notes = notes;
	made->kernel.pid = -1;
	made->jit_sources = (struct jit_sources){ metadata, &made->tasks, &made->objects, notes, symfs };
	made->jit_sources.clocks.metadata = metadata;
	return tasks_set_comm(&made->tasks, 0, 0, "swapper", 0);
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	vector_for_each(queued, &timeline->queue)
		free(queued->bytes);
	vector_free(&timeline->queue);
	jit_sources_free(&timeline->jit_sources);
	range_history_free(&timeline->kernel.mappings);
	vector_free(&timeline->kernel.listed);
	managed_functions_free(&timeline->managed);
	managed_functions_free(&timeline->wall_labels);
	calls_free(&timeline->calls);
	heap_blocks_free(&timeline->heap);
	thread_states_free(&timeline->states);
	tasks_free(&timeline->tasks);
	objects_free(&timeline->objects);
	interner_free(&timeline->paths);
	arena_free(&timeline->mappings);
	free(timeline);
}

static struct error *add_wall_labels(struct timeline *timeline)
{
	static const char *const names[WALL_LABEL_COUNT] = { "[no stack]", "[kernel]", "[lost records]",
							     "[unknown waker]" };
	struct managed_functions *labels = &timeline->wall_labels;
	const struct object *object;

	TRY(objects_for_managed(&timeline->objects, WALL_EVENT, 0, labels, &object));
	TRY_ALLOC(vector_resize(&labels->all, WALL_LABEL_COUNT));
	for (size_t i = 0; i < WALL_LABEL_COUNT; i++)
		labels->all.items[i] = (struct managed_function){ object, "", names[i], .is_label = true };
	return NULL;
}

static bool read_command_line(const struct record *record, struct command_line_chunk *head,
			      const uint8_t **arguments)
{
	struct cursor payload;

	if (!chunk_read_kind(record, CHUNK_COMMAND_LINE, COMMAND_LINE_VERSION, &payload))
		return false;
	head->since = cursor_u64(&payload);
	head->pid = (int32_t)cursor_u32(&payload);
	head->size = cursor_u32(&payload);
	*arguments = cursor_bytes(&payload, head->size);
	return !payload.overrun;
}

struct error *timeline_queue(struct timeline *timeline, const struct record *record, uint64_t moment)
{
	uint8_t mode = record_mode(record);
	struct maps_snapshot_chunk snapshot;
	struct thread_states_chunk states;
	struct cursor listed;
	struct command_line_chunk command_line;
	const uint8_t *arguments;

	TRY(jit_sources_take_record(&timeline->jit_sources, record, moment));
	TRY(managed_functions_take(&timeline->managed, &timeline->objects, record));
	if (!timeline->wall_labels.all.count && thread_states_chunk_read(record, &states, &listed))
		TRY(add_wall_labels(timeline));
	if (timeline->keeps_states)
		TRY(thread_states_take(&timeline->states, record));
	if (timeline->keeps_calls)
		TRY(calls_take(&timeline->calls, record));
	if (timeline->keeps_heap)
		TRY(heap_blocks_take(&timeline->heap, record));
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	if (maps_snapshot_read(record, &snapshot, &listed))
		moment = snapshot.from - (snapshot.from > 0); /* ahead of a fork at that very time */
	else if (read_command_line(record, &command_line, &arguments))
		moment = command_line.since;
	else if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2 &&
		 record->type != PERF_RECORD_COMM && record->type != PERF_RECORD_FORK &&
		 record->type != PERF_RECORD_KSYMBOL)
		return NULL;
	TRY_ALLOC(vector_reserve(&timeline->queue, timeline->queue.count + 1));

	uint8_t *bytes = malloc(record->size);

	TRY_ALLOC(bytes);
	memcpy(bytes, record->bytes, record->size);
	timeline->queue.items[timeline->queue.count++] = (struct queued){ moment, bytes };
	return NULL;
}

static struct error *add_mapping(struct timeline *timeline, struct space *space, struct mapping mapping,
				 uint64_t moment)
{
	const struct mmap_record *record = &mapping.record;

	mapping.range =
		(struct range){ record->address, saturating_add(record->address, record->length), moment };
	mapping.kind = mapping_kind_of(record->path);
	mapping.is_deleted = path_is_deleted(record->path);
	mapping.record.path = interner_text(&timeline->paths, record->path, strlen(record->path));

	struct mapping *kept = arena_copy(&timeline->mappings, &mapping, sizeof(mapping));

	TRY_ALLOC(mapping.record.path && kept && vector_push(&space->listed, kept));
	TRY(range_history_add(&space->mappings, &kept->range));
	return fork_index_update(space);
}

static struct error *map_in_kernel(struct timeline *timeline, struct mapping mapping, uint64_t moment)
{
	/* A recorder that was not shown the kernel's addresses leaves them 0. */
	if (mapping.object->identity.kind == IMAGE_KERNEL && !mapping.record.address &&
	    !mapping.record.length)
		mapping.record.length = UINT64_MAX;
	return add_mapping(timeline, &timeline->kernel, mapping, moment);
}

/*
 * A maps snapshot repeats all that a process has. The first record knows more, such as a file's generation.
 */
static bool is_repeated(const struct space *space, const struct mmap_record *record, uint64_t moment)
{
	const struct maps_snapshot *snapshot =
		space->snapshots.count ? *vector_last(&space->snapshots) : NULL;
	struct runtime_address at = RUNTIME_ADDRESS(record->address);

	if (!snapshot || snapshot->head.until != moment)
		return false;

	const struct mapping *known = space_place(space, at, moment).mapping;

	return known && known->record.executable && known->record.address == record->address &&
	       known->record.length == record->length && maps_snapshot_confirms(snapshot, &known->record, at);
}

static struct error *apply_mmap(struct timeline *timeline, const struct mmap_record *record, bool in_kernel,
				uint64_t moment)
{
	struct mapping mapping = { .record = *record };
	uint64_t time = metadata_is_timed(timeline->metadata) ? moment : 0;
	bool is_marker;

	TRY(objects_for_mmap(&timeline->objects, timeline->metadata, record, in_kernel, time,
			     &mapping.object));
	if (in_kernel)
		return map_in_kernel(timeline, mapping, moment);

	struct space *space = tasks_find(&timeline->tasks, record->pid, record->tid, moment).space;

	/* The process ran before the recording began. */
	if (!space)
		TRY(tasks_new_space(&timeline->tasks, record->pid, 0, &space));
	if (is_repeated(space, record, moment))
		return NULL;
	mapping.may_hold_jit = mapping.object->kind != OBJECT_BINARY ||
			       (jit_mapping_may_hold_code(record) &&
				(record->flags & MAP_SHARED || !object_is_known_binary(mapping.object)));
	TRY(jit_sources_add_marker(&timeline->jit_sources, space, record, &is_marker));
	if (!space->has_jit_memory && (is_marker || (mapping.may_hold_jit && record->executable &&
						     strcmp(record->path, "[vsyscall]") != 0))) {
		space->has_jit_memory = true;
		TRY(jit_sources_add_map(&timeline->jit_sources, space));
	}
	TRY(add_mapping(timeline, space, mapping, moment));
	if (mapping.may_hold_jit && record->executable && time && huge_text_find(space, record, &mapping))
		return add_mapping(timeline, space, mapping, moment);
	return NULL;
}

static struct error *apply_snapshot(struct timeline *timeline, const struct maps_snapshot_chunk *head,
				    struct cursor mappings)
{
	struct space *space = tasks_find(&timeline->tasks, head->pid, head->pid, head->from).space;

	if (!space)
		return NULL;

	const struct maps_snapshot *snapshot = maps_snapshot_keep(&timeline->mappings, head, mappings);

	TRY_ALLOC(snapshot && vector_push(&space->snapshots, snapshot));
	return fork_index_update(space);
}

/* An exec that one ring buffer reports may be followed by mappings that another drops. */
static struct error *apply_exec(struct timeline *timeline, int32_t pid, uint64_t moment)
{
	struct space *space = tasks_find(&timeline->tasks, pid, pid, moment).space;
	const struct maps_snapshot *snapshot =
		space ? maps_snapshot_at(&space->snapshots, moment, &FOREVER) : NULL;

	TRY(tasks_new_space(&timeline->tasks, pid, moment, &space));
	TRY_ALLOC(!snapshot || vector_push(&space->snapshots, snapshot));
	return NULL;
}

static struct error *apply_comm(struct timeline *timeline, const struct comm_record *comm, uint64_t moment)
{
	if (comm->exec)
		TRY(apply_exec(timeline, comm->pid, moment));
	return tasks_set_comm(&timeline->tasks, comm->pid, comm->tid, comm->comm, moment);
}

/* A program that sets its title pads it with NULs. */
static struct error *apply_command_line(struct timeline *timeline, const struct command_line_chunk *head,
					const uint8_t *arguments)
{
	struct space *space = tasks_find(&timeline->tasks, head->pid, head->pid, head->since).space;
	CLEANUP(buffer_free) struct buffer line = { 0 };

	for (size_t i = 0; i < head->size; i++)
		buffer_char(&line, (char)(arguments[i] ?: ' '));
	TRY_ALLOC(!line.failed);
	while (line.size && line.bytes[line.size - 1] == ' ')
		line.size--;
	if (space && line.size)
		TRY_ALLOC(space->command_line = interner_text(&timeline->paths, line.bytes, line.size));
	return NULL;
}

static struct error *apply_fork(struct timeline *timeline, const struct task_record *fork, bool made_up,
				uint64_t moment)
{
	TRY(tasks_fork(&timeline->tasks, fork, !made_up, moment));

	struct space *space = tasks_find(&timeline->tasks, fork->pid, fork->tid, moment).space;

	/* A child can add to inherited JIT memory, and lists that in a map of its own. */
	if (fork->pid == fork->tid && space && space->has_jit_memory)
		return jit_sources_add_map(&timeline->jit_sources, space);
	return NULL;
}

static struct error *apply_ksymbol(struct timeline *timeline, const struct ksymbol_record *ksymbol,
				   uint64_t moment)
{
	struct mapping mapping = { .record = { .pid = -1,
					       .address = ksymbol->address,
					       .length = ksymbol->length,
					       .path = ksymbol->name,
					       .executable = true } };

	if (!(ksymbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		TRY(objects_for_kernel_symbol(&timeline->objects, ksymbol->name, &mapping.object));
	return add_mapping(timeline, &timeline->kernel, mapping, moment);
}

static struct error *apply(struct timeline *timeline, const struct queued *queued)
{
	struct record record = record_at(queued->bytes, timeline->metadata->swapped);
	bool is_mmap = record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2;
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record fork;
	struct ksymbol_record ksymbol;
	struct maps_snapshot_chunk snapshot;
	struct cursor listed;
	struct command_line_chunk command_line;
	const uint8_t *arguments;

	if (maps_snapshot_read(&record, &snapshot, &listed))
		return apply_snapshot(timeline, &snapshot, listed);
	if (read_command_line(&record, &command_line, &arguments))
		return apply_command_line(timeline, &command_line, arguments);
	if (is_mmap && record_read_mmap(&record, &mmap))
		return apply_mmap(timeline, &mmap, record_mode(&record) == PERF_RECORD_MISC_KERNEL,
				  queued->moment);
	if (record.type == PERF_RECORD_COMM && record_read_comm(&record, &comm))
		return apply_comm(timeline, &comm, queued->moment);
	if (record.type == PERF_RECORD_FORK && record_read_task(&record, &fork))
		return apply_fork(timeline, &fork, record.misc & PERF_RECORD_MISC_FORK_EXEC, queued->moment);
	if (record.type == PERF_RECORD_KSYMBOL && record_read_ksymbol(&record, &ksymbol))
		return apply_ksymbol(timeline, &ksymbol, queued->moment);
	notes_add(timeline->notes, "%s: damaged %s records were skipped, so some names may be missing",
		  timeline->metadata->path, record_type_name(record.type));
	return NULL;
}

struct error *timeline_advance(struct timeline *timeline, uint64_t horizon, bool growing, bool *changed)
{
	size_t done = 0;

	TRY_ALLOC(vector_sort_by_key(&timeline->queue));
	for (; done < timeline->queue.count && timeline->queue.items[done].moment <= horizon; done++) {
		struct queued *queued = &timeline->queue.items[done];

		TRY(apply(timeline, queued));
		free(queued->bytes);
		queued->bytes = NULL;
	}
	vector_drop_first(&timeline->queue, done);
	*changed = done > 0;
	return jit_sources_advance(&timeline->jit_sources, horizon, growing, changed);
}

uint64_t timeline_first_unsettled(struct timeline *timeline)
{
	return jit_stored_first_unsettled(&timeline->jit_sources.stored);
}

bool timeline_was_followed(const struct timeline *timeline)
{
	return timeline->jit_sources.stored.is_promised;
}

void timeline_keep_code_in_memory(struct timeline *timeline)
{
	timeline->jit_sources.store.stays_in_memory = true;
}

void timeline_read_dumps_ahead(struct timeline *timeline)
{
	timeline->jit_sources.reads_ahead = true;
}

void timeline_trust_any_owner(struct timeline *timeline)
{
	timeline->jit_sources.trusts_any_owner = true;
}

void timeline_keep_states(struct timeline *timeline)
{
	timeline->keeps_states = true;
}

const struct thread_states *timeline_states(const struct timeline *timeline)
{
	return &timeline->states;
}

void timeline_keep_calls(struct timeline *timeline)
{
	timeline->keeps_calls = true;
}

struct calls *timeline_calls(struct timeline *timeline)
{
	return &timeline->calls;
}

void timeline_keep_heap(struct timeline *timeline)
{
	timeline->keeps_heap = true;
}

struct heap_blocks *timeline_heap(struct timeline *timeline)
{
	return &timeline->heap;
}

struct task_state timeline_task(const struct timeline *timeline, int32_t pid, int32_t tid, uint64_t moment)
{
	return tasks_find(&timeline->tasks, pid, tid, moment);
}

size_t timeline_thread_count(const struct timeline *timeline)
{
	return timeline->tasks.threads.values.count;
}

uint32_t timeline_comm_count(const struct timeline *timeline)
{
	return interner_count(&timeline->tasks.comms);
}

const char *timeline_comm(const struct timeline *timeline, uint32_t comm_id)
{
	return comm_id == NO_ID ? NULL : interner_get(&timeline->tasks.comms, comm_id).bytes;
}

const struct space *timeline_space(const struct timeline *timeline, const struct task_state *task,
				   uint8_t mode)
{
	if (mode == PERF_RECORD_MISC_KERNEL)
		return &timeline->kernel;
	return mode == PERF_RECORD_MISC_USER ? task->space : NULL;
}

const struct space *timeline_space_at(const struct timeline *timeline, size_t index)
{
	return index < timeline->tasks.spaces.count ? timeline->tasks.spaces.items[index] : NULL;
}

const struct managed_functions *timeline_managed_functions(const struct timeline *timeline)
{
	return &timeline->managed;
}

const struct object *timeline_wall_labels(const struct timeline *timeline)
{
	return timeline->wall_labels.all.count ? timeline->wall_labels.all.items->object : NULL;
}

uint32_t timeline_object_count(const struct timeline *timeline)
{
	return timeline->objects.all.values.count;
}

const struct object *timeline_object(const struct timeline *timeline, uint32_t id)
{
	return timeline->objects.all.values.items[id];
}

struct error *timeline_pack_jit(struct timeline *timeline, struct archive_writer *writer)
{
	return jit_archive_pack(&timeline->jit_sources, writer);
}
