#include "profile/selection.h"

static bool admits(const struct selection *selection, const struct profile *profile,
		   const struct profile_entry *entry)
{
	const struct profile_context *context = entry->context;
	uint16_t mode = profile_entry_mode(profile, entry);
	bool in_kernel = mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_GUEST_USER;

	if (context->event != selection->event || (in_kernel ? selection->hide_kernel : selection->hide_user))
		return false;
	return selection->tasks == SELECT_ALL ||
	       (selection->host == context->host &&
		selection->id == (selection->tasks == SELECT_PROCESS ? context->pid : context->tid));
}

struct error *selection_apply(const struct selection *selection, const struct profile *whole,
			      struct profile *part)
{
	TRY(profile_reset_like(part, whole));
	vector_for_each(entry, &whole->entries)
		if (admits(selection, whole, entry))
			TRY(profile_borrow(part, entry));
	return NULL;
}

typedef MAP(struct task_share) task_tally;

static struct error *tally_add(task_tally *tally, struct task_share task)
{
	const int32_t key[] = { task.kind, task.pid, task.id, (int32_t)task.host };
	struct task_share *known = map_put(tally, &key);

	TRY_ALLOC(known);
	weight_add(&task.weight, known->weight);
	*known = task;
	return NULL;
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task_share *a = left, *b = right;
	int order = COMPARE(b->process_weight.period, a->process_weight.period);

	order = order ? order : COMPARE(a->host, b->host);
	order = order ? order : COMPARE(a->pid, b->pid);
	order = order ? order : COMPARE(a->kind, b->kind);
	order = order ? order : COMPARE(b->weight.period, a->weight.period);
	return order ? order : COMPARE(a->id, b->id);
}

struct error *selection_list_tasks(const struct profile *profile, task_shares *tasks, struct weight *all)
{
	CLEANUP(map_cleanup) task_tally tally = { 0 };

	*all = (struct weight){ 0 };
	vector_for_each(entry, &profile->entries) {
		int32_t pid = entry->context->pid, tid = entry->context->tid;

		weight_add(all, entry->weight);
		TRY(tally_add(&tally, (struct task_share){ SELECT_PROCESS, pid, pid, entry->weight,
							   .host = entry->context->host }));
		TRY(tally_add(&tally, (struct task_share){ SELECT_THREAD, pid, tid, entry->weight,
							   .host = entry->context->host }));
	}
	tasks->count = 0;
	vector_for_each(task, &tally.values) {
		const int32_t key[] = { SELECT_PROCESS, task->pid, task->pid, (int32_t)task->host };
		const struct task_share *process = map_get(&tally, &key);

		task->process_weight = process ? process->weight : task->weight;

		bool alone = task->process_weight.samples == all->samples;

		if (task->kind == SELECT_PROCESS
			    ? !alone
			    : alone || task->weight.samples < task->process_weight.samples)
			TRY_ALLOC(vector_push(tasks, *task));
	}
	vector_sort(tasks, compare_tasks);
	return NULL;
}
