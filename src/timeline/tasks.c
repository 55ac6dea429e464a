#include "timeline/tasks.h"

#include <stdio.h>

#include "base/search.h"
#include "timeline/fork_index.h"

/* The number of changes made by `time`. */
static size_t made_by(const task_changes *changes, uint64_t time)
{
	return search_boundary(i, 0, changes->count, changes->items[i].since <= time);
}

static const struct task_change *in_force(const task_changes *changes, uint64_t time, struct lifetime *valid)
{
	size_t count = changes ? made_by(changes, time) : 0;

	if (changes && count < changes->count)
		lifetime_cut(valid, changes->items[count].since, time);
	if (!count)
		return NULL;
	lifetime_cut(valid, changes->items[count - 1].since, time);
	return &changes->items[count - 1];
}

static struct error *add_change(task_changes *changes, struct task_change change)
{
	TRY_ALLOC(changes);

	/* Only a pipe that breaks its promise of order adds anywhere but at the end. */
	size_t at = made_by(changes, change.since);

	TRY_ALLOC(vector_resize(changes, changes->count + 1));
	memmove(changes->items + at + 1, changes->items + at, (changes->count - at - 1) * sizeof(change));
	changes->items[at] = change;
	return NULL;
}

struct task_state tasks_find(const struct tasks *tasks, int32_t pid, int32_t tid, uint64_t time)
{
	struct task_state state = { .comm_id = NO_ID, .valid = FOREVER };
	const struct task_change *thread = in_force(map_get(&tasks->threads, &tid), time, &state.valid);
	const struct task_change *process = in_force(map_get(&tasks->processes, &pid), time, &state.valid);

	/* A thread of another process had the tid before, and the record of its reuse is lost. */
	if (thread && thread->comm != NO_ID && (thread->pid == pid || thread->pid == -1 || pid == -1)) {
		state.comm_id = thread->comm;
		state.comm = interner_get(&tasks->comms, thread->comm).bytes;
	}
	state.space = process ? process->space : NULL;
	return state;
}

struct error *tasks_set_comm(struct tasks *tasks, int32_t pid, int32_t tid, const char *comm, uint64_t time)
{
	uint32_t id = interner_add(&tasks->comms, comm, strlen(comm));

	TRY_ALLOC(id != NO_ID);
	return add_change(map_put(&tasks->threads, &tid), (struct task_change){ time, pid, id });
}

struct error *tasks_new_space(struct tasks *tasks, int32_t pid, uint64_t time, struct space **space)
{
	TRY_ALLOC(vector_reserve(&tasks->spaces, tasks->spaces.count + 1));
	*space = malloc(sizeof(**space));
	TRY_ALLOC(*space);
	tasks->spaces.items[tasks->spaces.count++] = *space;
	**space = (struct space){ .id = tasks->spaces.count, .pid = pid, .born = time };
	return add_change(map_put(&tasks->processes, &pid),
			  (struct task_change){ .since = time, .space = *space });
}

struct error *tasks_fork(struct tasks *tasks, const struct task_record *fork, bool inherits, uint64_t time)
{
	struct task_state parent = tasks_find(tasks, fork->parent_pid, fork->parent_tid, time);
	struct space *space;

	TRY(add_change(map_put(&tasks->threads, &fork->tid),
		       (struct task_change){ time, fork->pid, parent.comm_id }));
	if (fork->pid == fork->parent_pid || fork->pid != fork->tid)
		return NULL;
	TRY(tasks_new_space(tasks, fork->pid, time, &space));
	space->command_line = inherits && parent.space ? parent.space->command_line : NULL;
	return inherits && parent.space ? fork_index_add_child(parent.space, space, &tasks->fork_indexes)
					: NULL;
}

void tasks_free(struct tasks *tasks)
{
	vector_for_each(space, &tasks->spaces) {
		fork_index_free(*space);
		range_history_free(&(*space)->mappings);
		vector_free(&(*space)->listed);
		vector_free(&(*space)->snapshots);
		jit_index_free(&(*space)->jit);
		free(*space);
	}
	vector_for_each(changes, &tasks->threads.values)
		vector_free(changes);
	vector_for_each(changes, &tasks->processes.values)
		vector_free(changes);
	vector_free(&tasks->spaces);
	map_free(&tasks->threads);
	map_free(&tasks->processes);
	interner_free(&tasks->comms);
	arena_free(&tasks->fork_indexes);
}

const char *task_name(const char *comm, int32_t tid, char scratch[TASK_NAME_SIZE])
{
	if (comm)
		return comm;
	snprintf(scratch, TASK_NAME_SIZE, ":%d", tid);
	return scratch;
}
