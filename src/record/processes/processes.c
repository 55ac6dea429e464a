#include "record/processes/processes.h"

#include <errno.h>
#include <unistd.h>

enum {
	MIN_TASKS_BEFORE_DROP = 1024,
	/* A task's last records come in the round after it is found gone, and a stage may need two more. */
	ROUNDS_BEFORE_DROP = 3
};

struct task_data {
	struct task_data *next;
	const struct task_data_type *type;
	uint64_t contents[];
};

static struct tracked_task *find(const struct processes *processes, int32_t tid)
{
	struct tracked_task *cached = processes->recent[(uint32_t)tid % RECENT_TASKS];

	if (cached && cached->tid == tid)
		return cached;

	struct tracked_task *const *known = map_get(&processes->tasks, &tid);

	return known ? *known : NULL;
}

static struct tracked_task *find_or_add(struct processes *processes, int32_t tid)
{
	struct tracked_task *task = find(processes, tid);

	if (UNLIKELY(!task)) {
		struct tracked_task **entry =
			(task = malloc(sizeof(*task))) ? map_put(&processes->tasks, &tid) : NULL;

		if (!entry) {
			free(task);
			return NULL;
		}
		*task = (struct tracked_task){ tid };
		*entry = task;
	}
	processes->recent[(uint32_t)tid % RECENT_TASKS] = task;
	return task;
}

const struct tracked_task *processes_find(const struct processes *processes, int32_t tid)
{
	return find(processes, tid);
}

const struct tracked_task *processes_parent(const struct processes *processes,
					    const struct tracked_task *task)
{
	return task->parent_pid ? find(processes, task->parent_pid) : NULL;
}

struct error *processes_apply(struct processes *processes, const struct sideband *sideband)
{
	enum sideband_kind kind = sideband->kind;
	bool starts = kind == SIDEBAND_FORK || kind == SIDEBAND_NEW_THREAD;

	if (!starts && kind != SIDEBAND_EXEC && kind != SIDEBAND_EXIT && kind != SIDEBAND_THREAD_EXIT)
		return NULL;

	struct tracked_task *task = find_or_add(processes, sideband->tid);

	TRY_ALLOC(task);
	if (sideband->time < task->forked)
		return NULL;
	task->pid = sideband->pid;
	task->is_gone &= !starts && kind != SIDEBAND_EXEC; /* the id may have a new owner */
	if (starts) {
		task->parent_pid = sideband->parent_pid;
		task->parent_tid = sideband->parent_tid;
		task->forked = sideband->time;
	} else if (kind == SIDEBAND_EXEC) {
		task->last_exec = max_u64(task->last_exec, sideband->time);
	} else {
		task->exited = max_u64(task->exited, sideband->time);
	}
	return NULL;
}

/* Samples use the ids 0 and -1 for the idle task and for a task that has lost its id. */
static bool exists(int32_t tid)
{
	return tid <= 0 || getsid(tid) >= 0 || errno != ESRCH;
}

struct error *processes_list_running(const struct processes *processes, u32_vector *pids)
{
	CLEANUP(interner_free) struct interner listed = { 0 };

	vector_for_each(pid, pids)
		TRY_ALLOC(interner_add(&listed, pid, sizeof(*pid)) != NO_ID);
	vector_for_each(entry, &processes->tasks.values) {
		const struct tracked_task *task = *entry;

		/* A thread that calls exec takes over the id of the main thread, which has exited. */
		if (task->pid > 0 && task->exited <= max_u64(task->forked, task->last_exec) &&
		    interner_find(&listed, &task->pid, sizeof(task->pid)) == NO_ID && exists(task->tid))
			TRY_ALLOC(interner_add(&listed, &task->pid, sizeof(task->pid)) != NO_ID &&
				  vector_push(pids, task->pid));
	}
	return NULL;
}

/* Removes the data of that type, or all data for NULL. */
static void remove_data(struct tracked_task *task, const struct task_data_type *type)
{
	for (struct task_data **link = &task->data, *data; (data = *link);) {
		if (type && data->type != type) {
			link = &data->next;
			continue;
		}
		*link = data->next;
		if (data->type->destroy)
			data->type->destroy(data->contents);
		free(data);
	}
}

static void destroy_task(struct tracked_task *task)
{
	remove_data(task, NULL);
	free(task);
}

/* A map cannot remove a key, so the tasks that stay move to a new one. */
static struct error *drop_gone(struct processes *processes)
{
	struct processes kept = { 0 };
	bool fits = true;

	vector_for_each(entry, &processes->tasks.values) {
		struct tracked_task *task = (*entry)->is_gone ? NULL : *entry;

		for (int i = 0; task && !task->is_kept && i < TASK_MAX_ANCESTORS; i++) {
			task->is_kept = true;
			task = find(processes, task->parent_pid);
		}
	}
	vector_for_each(entry, &processes->tasks.values) {
		struct tracked_task **moved = (*entry)->is_kept ? map_put(&kept.tasks, &(*entry)->tid) : NULL;

		fits &= moved || !(*entry)->is_kept;
		(*entry)->is_kept = false;
		if (moved)
			*moved = *entry;
		else
			destroy_task(*entry);
	}
	map_free(&processes->tasks);
	*processes = kept;
	processes->kept_count = kept.tasks.values.count;
	TRY_ALLOC(fits);
	return NULL;
}

struct error *processes_end_round(struct processes *processes)
{
	if (processes->rounds_until_drop)
		return --processes->rounds_until_drop ? NULL : drop_gone(processes);
	if (processes->tasks.values.count < max_u64(MIN_TASKS_BEFORE_DROP, 2 * processes->kept_count))
		return NULL;
	vector_for_each(task, &processes->tasks.values)
		(*task)->is_gone = !exists((*task)->tid);
	processes->rounds_until_drop = ROUNDS_BEFORE_DROP;
	return NULL;
}

void processes_free(struct processes *processes)
{
	vector_for_each(task, &processes->tasks.values)
		destroy_task(*task);
	map_free(&processes->tasks);
	*processes = (struct processes){ 0 };
}

static void *data_of(const struct tracked_task *task, const struct task_data_type *type)
{
	for (struct task_data *data = task ? task->data : NULL; data; data = data->next)
		if (data->type == type)
			return data->contents;
	return NULL;
}

void *task_data_get(const struct processes *processes, int32_t tid, const struct task_data_type *type)
{
	return data_of(find(processes, tid), type);
}

static __attribute__((noinline)) void *add_data(struct processes *processes, int32_t tid,
						const struct task_data_type *type)
{
	struct tracked_task *task = find_or_add(processes, tid);
	void *known = data_of(task, type);
	struct task_data *data = known || !task ? NULL : calloc(1, sizeof(*data) + type->size);

	if (!data)
		return known;
	*data = (struct task_data){ task->data, type };
	task->data = data;
	return data->contents;
}

/* Stages call this for each sample, nearly always with a recent task. */
void *task_data_put(struct processes *processes, int32_t tid, const struct task_data_type *type)
{
	const struct tracked_task *task = processes->recent[(uint32_t)tid % RECENT_TASKS];

	return (task && task->tid == tid ? data_of(task, type) : NULL) ?: add_data(processes, tid, type);
}

void task_data_clear(struct processes *processes, const struct task_data_type *type)
{
	vector_for_each(task, &processes->tasks.values)
		remove_data(*task, type);
}
