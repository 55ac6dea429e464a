#include "profile/task_names.h"

#include "base/text.h"

struct named_task {
	int32_t pid, tid;
	uint32_t comm, host;
};

static uint64_t key_of(uint32_t host, int32_t id)
{
	return (uint64_t)host << 32 | (uint32_t)id;
}

static struct error *offer(struct ranked_name *best, struct ranked_name name)
{
	TRY_ALLOC(best);

	int order = COMPARE(name.of_main_thread, best->of_main_thread);

	order = order ? order : COMPARE(name.samples, best->samples);
	if ((order ? order : text_compare(best->comm, name.comm)) > 0)
		*best = name;
	return NULL;
}

struct error *task_names_build(struct task_names *names, const struct profile *profile)
{
	CLEANUP(map_cleanup) MAP(uint64_t) samples = { 0 };

	vector_for_each(entry, &profile->entries) {
		struct named_task task = { entry->context->pid, entry->context->tid, entry->context->comm,
					   entry->context->host };
		uint64_t *sum = map_put(&samples, &task);

		TRY_ALLOC(sum);
		*sum += entry->weight.samples;
	}
	for (uint32_t i = 0; i < samples.values.count; i++) {
		const struct named_task *task = interner_get(&samples.keys, i).bytes;
		struct ranked_name name = { profile_comm(profile, task->comm), task->pid == task->tid,
					    samples.values.items[i] };
		uint64_t process = key_of(task->host, task->pid), thread = key_of(task->host, task->tid);

		TRY(offer(map_put(&names->processes, &process), name));
		TRY(offer(map_put(&names->threads, &thread), name));
	}
	return NULL;
}

const char *task_names_process(const struct task_names *names, uint32_t host, int32_t pid)
{
	uint64_t key = key_of(host, pid);
	const struct ranked_name *name = map_get(&names->processes, &key);

	return name ? name->comm : NULL;
}

const char *task_names_thread(const struct task_names *names, uint32_t host, int32_t tid)
{
	uint64_t key = key_of(host, tid);
	const struct ranked_name *name = map_get(&names->threads, &key);

	return name ? name->comm : NULL;
}

void task_names_free(struct task_names *names)
{
	map_free(&names->processes);
	map_free(&names->threads);
}
