#include "timeline/jit/sources.h"

#include "base/file.h"
#include "format/jit_mapping.h"
#include "timeline/fork_index.h"
#include "timeline/jit/disk.h"

static struct error *note_exit(struct jit_sources *sources, const struct record *record, uint64_t moment)
{
	struct task_record task;

	if (jit_clocks_can_convert(&sources->clocks, DUMP_CLOCK_MONOTONIC) ||
	    !record_read_task(record, &task))
		return NULL;

	struct thread_exits *exits = map_put(&sources->exits, &task.pid);

	TRY_ALLOC(exits);
	exits->of_last = max_u64(exits->of_last, moment);
	if (task.pid == task.tid)
		exits->of_main = max_u64(exits->of_main, moment);
	return NULL;
}

struct error *jit_sources_take_record(struct jit_sources *sources, const struct record *record,
				      uint64_t moment)
{
	struct chunk chunk;

	sources->latest_time = max_u64(sources->latest_time, moment);
	if (record->type == PERF_RECORD_EXIT)
		return note_exit(sources, record, moment);
	if (record->type == RECORD_TIME_CONV)
		jit_clocks_set_conversion(&sources->clocks, record_body(record));
	if (chunk_read(record, &chunk) && chunk_is_about_jit(&chunk))
		return jit_stored_take(sources, &chunk);
	return NULL;
}

/* `marker` is NULL for a map. */
static struct error *add_file(struct jit_sources *sources, struct space *space, const char *path,
			      size_t length, const struct mmap_record *marker)
{
	const char *key = arena_printf(&sources->arena, "%u %.*s", space->id, (int)length, path);
	uint32_t count = interner_count(&sources->known);
	struct jit_source *source;

	TRY_ALLOC(key);

	uint32_t number = interner_add(&sources->known, key, strlen(key));

	TRY_ALLOC(number != NO_ID);
	if (number < count)
		return NULL;
	return jit_source_create(&(struct jit_source){ .owner = sources,
						       .is_dump = marker,
						       .pid = space->pid,
						       .recorded_path = strchr(key, ' ') + 1,
						       .born = space->born,
						       .inode = marker ? marker->inode : 0,
						       .space = space },
				 &source);
}

struct error *jit_sources_add_marker(struct jit_sources *sources, struct space *space,
				     const struct mmap_record *mmap, bool *is_marker)
{
	size_t length = jit_marker_path_length(mmap->path);

	*is_marker = length;
	return length ? add_file(sources, space, mmap->path, length, mmap) : NULL;
}

struct error *jit_sources_add_map(struct jit_sources *sources, struct space *space)
{
	char path[PERF_MAP_PATH_SIZE];

	perf_map_path(space->pid, path);
	return add_file(sources, space, path, strlen(path), NULL);
}

static struct space *space_at(const struct jit_sources *sources, int32_t pid, uint64_t time)
{
	return tasks_find(sources->tasks, pid, pid, time).space;
}

static struct space *descendant(const struct jit_source *source, int32_t pid, uint64_t time)
{
	struct space *child = space_at(source->owner, pid, time);

	if (!jit_source_is_stored(source))
		return fork_index_descends(child, source->space) ? child : NULL;
	if (fork_index_descends(child, space_at(source->owner, source->pid, time)))
		return child;
	/* The dump's process has called exec since, or its pid has gone to another. */
	for (const struct space *ancestor = child; ancestor; ancestor = ancestor->parent)
		if (ancestor->pid == source->pid)
			return child;
	return NULL;
}

/* The space that a change is about, or NULL. */
static struct space *space_of(const struct jit_change *change)
{
	const struct jit_source *source = change->source;
	uint64_t time = change->timed ? change->due : UINT64_MAX;

	if (!change->pid && jit_source_is_stored(source))
		return space_at(source->owner, source->pid, change->due);
	/* A change from before the space existed belongs to another process. */
	if (!change->pid)
		return time >= source->space->born ? source->space : NULL;

	const pid_list *outer_pids = map_get(&source->owner->stored.outer_pids, &change->pid);
	struct space *child = NULL;

	for (size_t i = outer_pids ? outer_pids->count : 0; i-- && !child;)
		child = descendant(source, outer_pids->items[i], time);
	return child ? child : descendant(source, change->pid, time);
}

/* Makes the change's function a copy of the one that moves. Leaves it nameless if that one is not known. */
static struct error *move(struct jit_sources *sources, const struct jit_change *change, struct space *space,
			  const struct jit_function *old)
{
	bool timed = change->timed;
	struct runtime_address from = RUNTIME_ADDRESS(change->old_address);
	struct range range = change->function->range;
	const struct jit_function *standing = timed ? space_find_jit(space, from, range.born, &FOREVER)
						    : jit_index_find_untimed(&space->jit, from);

	/* Another move may have covered the old place already, so the index counts for more. */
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

/* With an exec between two polls of a map, a line may be of either program. Its address will tell. */
static struct error *apply_line(struct jit_sources *sources, const struct jit_change *change,
				struct space *space)
{
	struct space *later = space_at(sources, change->source->pid, change->function->listed);

	if (later && later != space && later->has_jit_memory) {
		struct jit_function *copy = arena_copy(&sources->arena, change->function, 2 * sizeof(*copy));

		TRY_ALLOC(copy);
		later->has_jit_names = true;
		TRY(jit_index_add_listed(&later->jit, copy));
		TRY(fork_index_update(later));
	}
	return jit_index_add_listed(&space->jit, change->function);
}

/* The first function came after the start of the process, and the last record before its end. */
static struct error *apply_roughly(struct jit_sources *sources, const struct jit_change *change,
				   struct space *space, struct jit_function **entered)
{
	const struct jit_source *source = change->source;
	const struct thread_exits *exits = map_get(&sources->exits, &source->pid);
	struct jit_function *pair = arena_alloc(&sources->arena, 2 * sizeof(*pair));

	TRY_ALLOC(pair);
	*pair = *change->function;
	pair->range.born = clock_bound_earliest((struct clock_bound){ source->first_stamp, source->born },
						change->stamp);
	pair->listed = 0;
	if (exits && exits->of_main > source->born && source->finished && !source->has_children)
		pair->listed = clock_bound_latest((struct clock_bound){ source->last_stamp, exits->of_last },
						  change->stamp);
	if (pair->listed < pair->range.born)
		pair->listed = UINT64_MAX - 1;
	pair->contested = pair->ambiguous = false;
	*entered = pair;
	return jit_index_add_listed(&space->jit, pair);
}

static struct error *apply_to(struct jit_sources *sources, const struct jit_change *change,
			      struct space *space)
{
	space->has_jit_names = true;
	if (change->kind == JIT_CHANGE_FOUND)
		return NULL;
	if (change->kind == JIT_CHANGE_LINE)
		return apply_line(sources, change, space);

	const uint64_t key[2] = { (uint64_t)change->source->number << 32 | space->id, change->code_index };
	struct jit_function **latest = map_put(&sources->by_code_index, &key);

	TRY_ALLOC(latest);
	if (change->kind == JIT_CHANGE_MOVE)
		TRY(move(sources, change, space, *latest));
	*latest = change->function;
	/* A late dump may date its code back. Until the dump began, what the recorder observed counts. */
	if (change->timed && space->jit.has_observed)
		change->function->range.born = change->due;
	if (!change->timed && !change->function->name)
		return NULL;
	if (change->source->clock == DUMP_CLOCK_UNRELATED)
		return apply_roughly(sources, change, space, latest);
	return jit_index_add(&space->jit, change->function, change->timed);
}

static struct error *apply(struct jit_sources *sources, const struct jit_change *change)
{
	struct space *space = space_of(change);

	if (!space)
		return NULL;
	TRY(apply_to(sources, change, space));
	return fork_index_update(space);
}

static uint64_t birth(const struct jit_change *change)
{
	return change->timed ? change->function->range.born : change->due;
}

static int compare_changes(const void *left, const void *right)
{
	const struct jit_change *a = left, *b = right;

	if (a->due != b->due)
		return COMPARE(a->due, b->due);
	/* All that a process made before it was attached to is due at once. */
	return birth(a) != birth(b) ? COMPARE(birth(a), birth(b)) : COMPARE(a->order, b->order);
}

static struct error *apply_due(struct jit_sources *sources, uint64_t horizon)
{
	size_t done = 0;

	if (!sources->changes.count || sources->first_due > horizon)
		return NULL;
	vector_sort(&sources->changes, compare_changes);
	for (; done < sources->changes.count && sources->changes.items[done].due <= horizon; done++)
		TRY(apply(sources, &sources->changes.items[done]));
	vector_drop_first(&sources->changes, done);
	sources->first_due = sources->changes.count ? sources->changes.items->due : 0;
	sources->has_entered = true;
	return NULL;
}

struct error *jit_sources_advance(struct jit_sources *sources, uint64_t horizon, bool growing, bool *changed)
{
	if (sources->reads_ahead && sources->stored.is_promised)
		vector_for_each(source, &sources->sources)
			TRY(jit_disk_read_ahead(*source));
	if (!sources->stored.is_promised || (horizon == UINT64_MAX && !growing))
		vector_for_each(source, &sources->sources)
			if (!(*source)->finished)
				TRY(jit_disk_read(*source, growing));
	TRY(apply_due(sources, horizon));
	/* No more changes can come. */
	if (horizon == UINT64_MAX && !growing) {
		vector_free(&sources->changes);
		map_free(&sources->by_code_index);
	}
	*changed |= sources->has_entered;
	sources->has_entered = false;
	return NULL;
}

void jit_sources_free(struct jit_sources *sources)
{
	vector_for_each(source, &sources->sources)
		jit_source_free(*source);
	vector_for_each(fd, &sources->archived_fds)
		file_close(fd);
	vector_free(&sources->archived_fds);
	vector_free(&sources->sources);
	vector_free(&sources->changes);
	map_free(&sources->exits);
	jit_clocks_free(&sources->clocks);
	jit_stored_free(&sources->stored);
	jit_store_free(&sources->store);
	interner_free(&sources->known);
	map_free(&sources->by_code_index);
	arena_free(&sources->arena);
}
