/*
 * `--jit=auto`: switches runtimes on, notices them as they start, and cleans up after them.
 *
 * switches.h sets the command's environment, attach.h loads the agent into a JVM, and cleanup.h removes
 * files.
 *
 * Only the command's own processes, and those named with -p or -t, are ever touched.
 */
#include <unistd.h>

#include "base/clock.h"
#include "record/runtimes/launch.h"
#include "record/runtimes/state.h"
#include "record/system/proc.h"

/* The runtimes in a process. */
struct runtime_process {
	uint32_t instances[RUNTIME_COUNT]; /* counted from 1 */
};

static const struct task_data_type process_type = { sizeof(struct runtime_process), .keeps_task = true };

static struct error *attach_to_named_jvms(struct runtimes *runtimes)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	TRY(scope_list_processes(runtimes->scope, &pids));
	vector_for_each(pid, &pids) {
		CLEANUP(buffer_free) struct buffer maps = { 0 };

		proc_read_file(*pid, "maps", &maps);
		/* A JVM that maps a dump has the agent at work for somebody else. */
		if (!strstr(buffer_text(&maps), "/libjvm.so") || strstr(buffer_text(&maps), ".dump\n"))
			continue;
		TRY_ALLOC(map_put(&runtimes->attached, pid));
		TRY(attacher_start(&runtimes->attacher, (struct attach_request){ (int32_t)*pid },
				   runtimes->notes));
	}
	attacher_collect(&runtimes->attacher, WAIT_FOR_ATTACH, runtimes->notes);
	return NULL;
}

static struct error *prepare(void *state)
{
	struct runtimes *runtimes = state;
	struct stage_context *context = runtimes->base.context;
	const struct record_plan *plan = context->plan;

	runtimes->base.is_unneeded = plan->leaves_runtimes_off;
	if (runtimes->base.is_unneeded)
		return NULL;
	runtimes->scope = &plan->scope;
	runtimes->notes = context->notes;
	runtimes->processes = &context->processes;
	runtimes->follower = stage_find(&runtimes->base, &jit_stage);
	runtimes->cleanup.since = clock_now(CLOCK_REALTIME);
	if (plan->scope.kind == SCOPE_TASKS)
		return plan->attaches_agent ? attach_to_named_jvms(runtimes) : NULL;
	TRY(plan->command ? runtime_switches_make(&runtimes->switches, plan->command, environ) : NULL);
	context->target.environment = runtimes->switches.environment.items;
	return NULL;
}

static bool is_commands_own(const struct runtimes *runtimes, int32_t pid)
{
	int32_t command = runtimes->base.context->target.pid;
	struct proc_status status;

	if (runtimes->scope->kind == SCOPE_COMMAND)
		return true;
	for (int step = 0; command && pid > 1 && step < TASK_MAX_ANCESTORS; step++) {
		const struct tracked_task *task = processes_find(runtimes->processes, pid);

		if (pid == command)
			return runtimes->scope->kind != SCOPE_TASKS;
		if (task && task->parent_pid)
			pid = task->parent_pid;
		else
			pid = proc_read_status(pid, &status) ? (int32_t)status.parent_pid : 0;
	}
	return false;
}

static struct error *examine(struct runtimes *runtimes, struct instance *instance)
{
	enum runtime_kind kind = instance->kind;
	const struct runtime_switch *given = &runtimes->switches.of[kind];
	CLEANUP(launch_free) struct launch launch;

	launch_read(&launch, instance->pid);
	instance->inner_pid = cleanup_add_view(&runtimes->cleanup, instance->pid);

	unsigned own = given->users_own |
		       runtime_files_asked_for(kind, launch.arguments.bytes, launch.arguments.size);

	if (kind == RUNTIME_HOTSPOT)
		instance->is_switched = !own && !runtime_files_asked_for(kind, launch.environment.bytes,
									 launch.environment.size);
	else
		instance->is_switched = given->setting && launch_has_setting(&launch, given->setting);
	instance->ours = instance->is_switched ? runtime_traits(kind)->files & ~own : 0;
	instance->has_our_logs =
		kind == RUNTIME_NODE && instance->is_switched && !own && !launch_asks_for_v8_log(&launch);
	instance->owes_dump = kind == RUNTIME_NODE && instance->is_switched && !given->lacks_dump &&
			      !launch_mentions(&launch, "--no-perf-prof");
	if (instance->has_our_logs)
		TRY(cleanup_add_v8_logs(&runtimes->cleanup, instance->inner_pid));
	if (kind != RUNTIME_HOTSPOT || !instance->is_switched)
		return NULL;

	bool is_monotonic = runtimes->base.context->sampling.clock == CLOCK_MONOTONIC;

	return attacher_start(&runtimes->attacher,
			      (struct attach_request){ instance->pid,
						       launch_mentions(&launch, "-XX:+StartAttachListener"),
						       is_monotonic ? instance->time : 0 },
			      runtimes->notes);
}

static struct error *observe_mapping(struct runtimes *runtimes, const struct mmap_record *mmap, uint64_t time)
{
	struct instance instance = { runtime_recognise(mmap->path), mmap->pid, mmap->pid, time };

	if (!mmap->executable || instance.kind == RUNTIME_COUNT ||
	    (instance.kind == RUNTIME_HOTSPOT && !runtimes->base.context->plan->attaches_agent))
		return NULL;

	struct runtime_process *process = task_data_put(runtimes->processes, mmap->pid, &process_type);

	TRY_ALLOC(process);

	const struct tracked_task *task = processes_find(runtimes->processes, mmap->pid);
	uint32_t *number = &process->instances[instance.kind];
	struct instance *known = *number ? &runtimes->instances.items[*number - 1] : NULL;

	if (known && known->time >= max_u64(task->forked, task->last_exec))
		return NULL;
	/* A launcher that calls exec on itself is one process, not two. */
	if (!known || known->time < task->forked) {
		TRY_ALLOC(vector_push(&runtimes->instances, instance));
		*number = runtimes->instances.count;
	}
	known = &runtimes->instances.items[*number - 1];
	*known = instance;
	if (instance.kind == RUNTIME_HOTSPOT && map_get(&runtimes->attached, &mmap->pid)) {
		known->is_switched = true;
		known->ours = RUNTIME_DUMP;
		known->inner_pid = cleanup_add_view(&runtimes->cleanup, mmap->pid);
		return NULL;
	}
	return is_commands_own(runtimes, mmap->pid) ? examine(runtimes, known) : NULL;
}

static void observe_thread(struct runtimes *runtimes, int32_t pid)
{
	const struct runtime_process *process = task_data_get(runtimes->processes, pid, &process_type);
	uint32_t number = process ? process->instances[RUNTIME_NODE] : 0;

	if (number && runtimes->instances.items[number - 1].has_our_logs)
		cleanup_expect_v8_log(&runtimes->cleanup, pid);
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	if (sideband->kind == SIDEBAND_NEW_THREAD)
		observe_thread(state, sideband->pid);
	return sideband->kind == SIDEBAND_MMAP ? observe_mapping(state, &sideband->mmap, sideband->time)
					       : NULL;
}

struct instance *runtimes_writer_of(const struct runtimes *runtimes, const struct followed_source *source)
{
	const struct tracked_task *task = processes_find(runtimes->processes, source->pid);
	struct instance *bystander = NULL;

	for (int step = 0; task && step < TASK_MAX_ANCESTORS; step++) {
		const struct runtime_process *process =
			task_data_get(runtimes->processes, task->tid, &process_type);

		for (enum runtime_kind kind = 0; process && kind < RUNTIME_COUNT; kind++) {
			uint32_t number = process->instances[kind];
			struct instance *instance = number ? &runtimes->instances.items[number - 1] : NULL;

			if (!instance || (source->is_dump && instance->time < task->last_exec))
				continue;
			if (runtime_traits(kind)->files & runtime_file_of(source))
				return instance;
			bystander = instance;
		}
		if (bystander || task->last_exec > task->forked)
			break;
		task = processes_parent(runtimes->processes, task);
	}
	return bystander;
}

/* Keeps V8's files out of the working directories. */
static struct error *end_pass(void *state)
{
	struct runtimes *runtimes = state;

	cleanup_sweep(&runtimes->cleanup, false);
	for (struct followed_source source; jit_follower_next_opened(runtimes->follower, &source);) {
		const struct instance *writer = source.is_dump ? runtimes_writer_of(runtimes, &source) : NULL;

		if (writer && writer->kind == RUNTIME_NODE && (writer->ours & RUNTIME_DUMP))
			cleanup_remove(&runtimes->cleanup, RUNTIME_NODE, &source);
	}
	return NULL;
}

static struct error *end_round(void *state)
{
	struct runtimes *runtimes = state;

	attacher_collect(&runtimes->attacher, 0, runtimes->notes);
	return end_pass(runtimes);
}

static void destroy(void *state)
{
	struct runtimes *runtimes = state;

	attacher_free(&runtimes->attacher);
	cleanup_free(&runtimes->cleanup);
	runtime_switches_free(&runtimes->switches);
	map_free(&runtimes->attached);
	vector_free(&runtimes->instances);
	buffer_free(&runtimes->seen);
}

const struct stage_ops runtimes_stage = {
	sizeof(struct runtimes),       .prepare = prepare,	     .observe = observe,
	.end_pass = end_pass,	       .end_round = end_round,	     .finish = runtimes_release,
	.conclude = runtimes_conclude, .restart = runtimes_clean_up, .destroy = destroy,
};
