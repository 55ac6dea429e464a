#include "timeline/jit_sources.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "format/jitdump.h"
#include "format/perf_map.h"
#include "timeline/jit_line_tables.h"

/* File times are coarse, and the wall clock may be adjusted while recording. */
#define STALE_MAP_MARGIN 2000000000ULL

struct jit_source {
	struct jit_sources *owner;
	struct space *space;
	uint32_t number;
	bool is_dump;
	bool finished;
	const char *recorded_path;
	const struct object *object; /* once the file is found */
	struct jitdump_progress dump;
	struct perf_map_progress map;
	struct jit_function announced; /* holds the unwind tables that the next load will take */
	struct jit_line_tables line_tables;
	bool *changed;
};

/* A load, or with `moves` a move of the function at `old_address`. */
struct jit_change {
	struct jit_source *source;
	struct jit_function *function;
	uint64_t offset; /* in the dump */
	uint64_t code_index, old_address;
	int32_t pid;
	bool moves;
};

static struct error *add_source(struct jit_sources *sources, struct space *space, const char *path,
				size_t length, bool is_dump)
{
	const char *key = arena_printf(&sources->arena, "%u %.*s", space->id, (int)length, path);
	uint32_t count = interner_count(&sources->known);

	TRY_ALLOC(key);

	uint32_t number = interner_add(&sources->known, key, strlen(key));

	TRY_ALLOC(number != NO_ID);
	if (number < count)
		return NULL;

	struct jit_source *source = arena_zero(&sources->arena, 1, sizeof(*source));

	TRY_ALLOC(source && vector_push(&sources->sources, source));
	*source =
		(struct jit_source){ sources, space, number, is_dump, .recorded_path = strchr(key, ' ') + 1 };
	return NULL;
}

struct error *jit_sources_add_marker(struct jit_sources *sources, struct space *space, const char *path,
				     bool *is_marker)
{
	size_t length = strlen(path) - (text_ends_with(path, " (deleted)") ? strlen(" (deleted)") : 0);

	*is_marker = text_starts_with(path_last_part(path), "jit-") && length > 5 &&
		     !strncmp(path + length - 5, ".dump", 5);
	return *is_marker ? add_source(sources, space, path, length, true) : NULL;
}

struct error *jit_sources_add_map(struct jit_sources *sources, struct space *space)
{
	char path[PERF_MAP_PATH_SIZE];

	perf_map_path(space->pid, path);
	return add_source(sources, space, path, strlen(path), false);
}

/* Whether the dump's times can be compared with the recording's. */
static bool is_timed(const struct jit_source *source)
{
	const struct metadata *metadata = source->owner->metadata;

	if (!metadata_is_timed(metadata) || (source->dump.header.flags & JITDUMP_FLAG_COUNTER))
		return false;

	const struct perf_event_attr *attr = &metadata->events.items[0]->attr;

	return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

static struct error *take_dump_record(void *context, const struct jitdump_record *record)
{
	struct jit_source *source = context;
	struct jit_sources *sources = source->owner;
	struct dump_bytes payload = { record->payload_offset, record->payload.left };

	if (record->type == JITDUMP_UNWIND_INFO) {
		source->announced.unwind_info = payload;
		source->announced.eh_frame_header_size = min_u64(record->eh_frame_header_size, UINT32_MAX);
		source->announced.unwind_mapped_size = min_u64(record->mapped_size, UINT32_MAX);
	}
	if (record->type == JITDUMP_DEBUG_INFO)
		return jit_line_tables_add(&source->line_tables, record);
	if (record->type != JITDUMP_LOAD && record->type != JITDUMP_MOVE)
		return NULL;

	struct jit_function *function = arena_copy(&sources->arena, &source->announced, sizeof(*function));

	TRY_ALLOC(function);
	function->range = (struct range){ record->address, record->address + record->size, record->time };
	if (record->type == JITDUMP_LOAD) {
		function->name = arena_string(&sources->arena, record->name);
		function->object = source->object;
		function->swapped = source->dump.header.swapped;
		function->code = payload;
		function->code_index = record->code_index;
		jit_line_tables_claim(&source->line_tables, &source->dump.header, function);
		source->announced = (struct jit_function){ 0 };
		TRY_ALLOC(function->name);
	}
	TRY_ALLOC(vector_push(&sources->changes,
			      (struct jit_change){ source, function, record->offset, record->code_index,
						   record->old_address, record->pid,
						   record->type == JITDUMP_MOVE }));
	return NULL;
}

static struct error *take_map_entry(void *context, const struct perf_map_entry *entry)
{
	struct jit_source *source = context;
	struct jit_function *function = arena_zero(&source->owner->arena, 1, sizeof(*function));

	TRY_ALLOC(function);
	function->range = (struct range){ entry->address, entry->address + entry->size };
	function->name = arena_copy(&source->owner->arena, entry->name, entry->name_length);
	function->object = source->object;
	TRY_ALLOC(function->name);
	*source->changed = true;
	return jit_index_add(&source->space->jit, function, false);
}

static bool is_stale_map(const struct jit_source *source, const struct stat *status)
{
	uint64_t born =
		source->space->born ? metadata_wall_time(source->owner->metadata, source->space->born) : 0;

	return !source->is_dump && saturating_add(file_modified(status), STALE_MAP_MARGIN) < born;
}

/* Looks under --symfs, where the file was, and beside the recording. `*fd` stays negative if it is nowhere.
 */
static struct error *find_file(struct jit_source *source, int *fd)
{
	struct jit_sources *sources = source->owner;
	const char *recording = sources->metadata->path;
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct stat status;

	for (int place = !sources->symfs; place < 3 && *fd < 0; place++) {
		path.size = 0;
		if (place == 2)
			buffer_printf(&path, "%.*s%s", (int)(path_last_part(recording) - recording),
				      recording, path_last_part(source->recorded_path));
		else
			buffer_printf(&path, "%s%s", place ? "" : sources->symfs, source->recorded_path);
		TRY_ALLOC(!path.failed);

		struct error *error = file_open_regular(path.bytes, fd, &status);

		if (error && error->errnum != ENOENT)
			notes_add_error(sources->notes,
					error_with_cure(error, "the JIT code that it lists has no names"));
		else
			error_destroy(error);
		if (*fd >= 0 && is_stale_map(source, &status)) {
			notes_add(sources->notes,
				  "%s was last written before process %d started, so it is from another "
				  "process and was not used",
				  path.bytes, source->space->pid);
			file_close(fd);
		}
	}
	if (*fd < 0)
		return NULL;
	source->space->has_jit_names = true;
	return objects_for_jit(sources->objects, path.bytes, source->space->pid, &source->object);
}

static void note_state_of_dump(const struct jit_source *source, bool found)
{
	struct notes *notes = source->owner->notes;

	if (!found)
		notes_add(notes,
			  "the jitdump %s is gone, so the code that it announced has no names; put it back "
			  "there, or beside the recording",
			  source->recorded_path);
	else if (source->dump.torn && source->dump.offset)
		notes_add(notes,
			  "%s ends in the middle of a record at offset %#" PRIx64
			  ", as after a kill; everything before that was used",
			  source->object->path, source->dump.offset);
	if (!found || is_timed(source))
		return;
	if (source->dump.header.flags & JITDUMP_FLAG_COUNTER)
		notes_add(notes,
			  "%s is stamped with the processor's counter, so its functions are matched by "
			  "address alone; have the runtime use CLOCK_MONOTONIC",
			  source->object->path);
	else
		notes_add(notes, "the recording is not on the clock of its jitdumps, so JIT functions are "
				 "matched by address alone; record with `-k mono`");
}

static struct error *read_source(struct jit_source *source, bool growing)
{
	CLEANUP(file_close) int fd = -1;
	struct notes *notes = source->owner->notes;

	TRY(find_file(source, &fd));
	if (fd >= 0 && source->is_dump)
		TRY(jitdump_read(fd, source->object->path, &source->dump, notes, take_dump_record, source));
	else if (fd >= 0)
		TRY(perf_map_read(fd, source->object->path, growing, &source->map, notes, take_map_entry,
				  source));
	source->finished = !growing;
	if (source->finished && source->is_dump)
		note_state_of_dump(source, source->object);
	return NULL;
}

/* The space that a record is about, or NULL. A forked child may append to its parent's dump. */
static struct space *space_of(const struct jit_change *change, bool timed)
{
	const struct jit_source *source = change->source;
	uint64_t time = timed ? change->function->range.born : UINT64_MAX;

	/* In a PID namespace the dump has the inner pid throughout. What predates the space is another's. */
	if (change->pid == source->dump.header.pid || change->pid == source->space->pid || !change->pid)
		return time >= source->space->born ? source->space : NULL;

	struct space *child = tasks_find(source->owner->tasks, change->pid, change->pid, time).space;

	for (const struct space *ancestor = child; ancestor; ancestor = ancestor->parent)
		if (ancestor == source->space)
			return child;
	return NULL;
}

/* Makes the change's function a copy of the one that moves. Leaves it nameless if that one is not known. */
static struct error *move(struct jit_sources *sources, const struct jit_change *change, struct space *space,
			  const struct jit_function *old, bool timed)
{
	struct runtime_address from = RUNTIME_ADDRESS(change->old_address);
	struct range range = change->function->range;
	const struct jit_function *standing = timed ? space_find_jit(space, from, range.born, &FOREVER)
						    : jit_index_find_untimed(&space->jit, from);

	/* Another move may have covered the old place already, so the index counts for more than the address.
	 */
	if (!old || old->range.start != from.value)
		old = standing;
	if (!old)
		return NULL;
	*change->function = *old;
	change->function->range = range;
	if (!timed || old != standing)
		return NULL;

	struct jit_function *gap = arena_zero(&sources->arena, 1, sizeof(*gap));

	TRY_ALLOC(gap);
	gap->range = (struct range){ old->range.start, old->range.end, range.born };
	return jit_index_add(&space->jit, gap, true);
}

static struct error *apply(struct jit_sources *sources, const struct jit_change *change)
{
	bool timed = is_timed(change->source);
	struct space *space = space_of(change, timed);

	if (!space)
		return NULL;

	const uint64_t key[2] = { (uint64_t)change->source->number << 32 | space->id, change->code_index };
	struct jit_function **latest = map_put(&sources->by_code_index, &key);

	TRY_ALLOC(latest);
	if (change->moves)
		TRY(move(sources, change, space, *latest, timed));
	*latest = change->function;
	return timed || change->function->name ? jit_index_add(&space->jit, change->function, timed) : NULL;
}

static uint64_t due_time(const struct jit_change *change)
{
	return is_timed(change->source) ? change->function->range.born : 0;
}

static int compare_changes(const void *left, const void *right)
{
	const struct jit_change *a = left, *b = right;

	if (due_time(a) != due_time(b))
		return COMPARE(due_time(a), due_time(b));
	return a->source != b->source ? COMPARE(a->source->number, b->source->number)
				      : COMPARE(a->offset, b->offset);
}

struct error *jit_sources_advance(struct jit_sources *sources, uint64_t horizon, bool growing, bool *changed)
{
	size_t waiting = sources->changes.count, done = 0;

	vector_for_each(source, &sources->sources) {
		(*source)->changed = changed;
		if (!(*source)->finished)
			TRY(read_source(*source, growing));
	}
	if (sources->changes.count > waiting)
		vector_sort(&sources->changes, compare_changes);
	for (; done < sources->changes.count && due_time(&sources->changes.items[done]) <= horizon; done++)
		TRY(apply(sources, &sources->changes.items[done]));
	vector_drop_first(&sources->changes, done);
	*changed |= done > 0;
	return NULL;
}

void jit_sources_free(struct jit_sources *sources)
{
	vector_for_each(source, &sources->sources)
		jit_line_tables_free(&(*source)->line_tables);
	vector_free(&sources->sources);
	vector_free(&sources->changes);
	interner_free(&sources->known);
	map_free(&sources->by_code_index);
	arena_free(&sources->arena);
}
