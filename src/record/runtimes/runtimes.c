#include "record/runtimes/runtimes.h"

#include <unistd.h>

#include "base/clock.h"
#include "format/record.h"
#include "record/runtimes/launch.h"
#include "record/runtimes/state.h"
#include "record/system/proc.h"

enum {
	ANCESTRY_MAX = 1000
};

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

struct error *runtimes_create(char *const *command, const struct scope *scope, struct notes *notes,
			      struct runtimes **runtimes)
{
	struct runtimes *made = calloc(1, sizeof(*made));

	*runtimes = made;
	TRY_ALLOC(made);
	made->scope = scope;
	made->notes = notes;
	made->cleanup.since = clock_now(CLOCK_REALTIME);
	if (scope->kind == SCOPE_TASKS)
		return attach_to_named_jvms(made);
	return command ? runtime_switches_make(&made->switches, command, environ) : NULL;
}

char *const *runtimes_environment(const struct runtimes *runtimes)
{
	return runtimes->switches.environment.items;
}

static bool is_commands_own(const struct runtimes *runtimes, int32_t pid)
{
	struct proc_status status;

	if (runtimes->scope->kind == SCOPE_COMMAND)
		return true;
	for (int step = 0; runtimes->command && pid > 1 && step < ANCESTRY_MAX; step++) {
		const struct runtime_process *process = map_get(&runtimes->processes, &pid);

		if (pid == runtimes->command)
			return runtimes->scope->kind != SCOPE_TASKS;
		if (process && process->parent)
			pid = process->parent;
		else
			pid = proc_read_status(pid, &status) ? (int32_t)status.parent_pid : 0;
	}
	return false;
}

static struct error *examine(struct runtimes *runtimes, struct instance *instance)
{
	enum runtime_kind kind = instance->sighting.kind;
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
		instance->is_switched = given->setting && launch_has_setting(&launch, given->setting) &&
					!runtime_is_too_old(instance->sighting);
	instance->ours = instance->is_switched ? runtime_traits(kind)->files & ~own : 0;
	instance->has_our_logs =
		kind == RUNTIME_NODE && instance->is_switched && !own && !launch_asks_for_v8_log(&launch);
	instance->owes_dump = kind == RUNTIME_NODE && instance->is_switched && !given->lacks_dump &&
			      !launch_mentions(&launch, "--no-perf-prof");
	if (instance->has_our_logs)
		TRY(cleanup_add_v8_logs(&runtimes->cleanup, instance->inner_pid));
	if (kind != RUNTIME_HOTSPOT || !instance->is_switched)
		return NULL;
	return attacher_start(&runtimes->attacher,
			      (struct attach_request){ instance->pid,
						       launch_mentions(&launch, "-XX:+StartAttachListener"),
						       runtimes->is_monotonic ? instance->time : 0 },
			      runtimes->notes);
}

static struct error *observe_mapping(struct runtimes *runtimes, const struct mmap_record *mmap, uint64_t time)
{
	struct instance instance = { .pid = mmap->pid, .inner_pid = mmap->pid, .time = time };

	if (!mmap->executable || !runtime_recognise(mmap->path, &instance.sighting))
		return NULL;

	struct runtime_process *process = map_put(&runtimes->processes, &mmap->pid);

	TRY_ALLOC(process);

	uint32_t *number = &process->instances[instance.sighting.kind];
	struct instance *known = *number ? &runtimes->instances.items[*number - 1] : NULL;

	/* The version of a "python" shows only in its library. */
	if (known && known->time >= max_u64(process->forked, process->last_exec)) {
		if (instance.sighting.major)
			known->sighting = instance.sighting;
		if (runtime_is_too_old(known->sighting))
			known->ours = known->is_switched = false;
		return NULL;
	}
	/* A launcher that calls exec on itself is one process, not two. */
	if (!known || known->time < process->forked) {
		TRY_ALLOC(vector_push(&runtimes->instances, instance));
		*number = runtimes->instances.count;
	}
	known = &runtimes->instances.items[*number - 1];
	*known = instance;
	if (instance.sighting.kind == RUNTIME_HOTSPOT && map_get(&runtimes->attached, &mmap->pid)) {
		known->is_switched = true;
		known->ours = RUNTIME_DUMP;
		known->inner_pid = cleanup_add_view(&runtimes->cleanup, mmap->pid);
		return NULL;
	}
	return is_commands_own(runtimes, mmap->pid) ? examine(runtimes, known) : NULL;
}

static void observe_thread(struct runtimes *runtimes, int32_t pid)
{
	const struct runtime_process *process = map_get(&runtimes->processes, &pid);
	uint32_t number = process ? process->instances[RUNTIME_NODE] : 0;

	if (number && runtimes->instances.items[number - 1].has_our_logs)
		cleanup_expect_v8_log(&runtimes->cleanup, pid);
}

static struct error *observe(struct runtimes *runtimes, const struct record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	struct runtime_process *process;

	if (record->type >= RECORD_FIRST_USER_TYPE || record->size < runtimes->time_from_end)
		return NULL;

	uint64_t time = load_u64(record->bytes + record->size - runtimes->time_from_end, false);

	if (record->type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap))
		return observe_mapping(runtimes, &mmap, time);
	if (record->type == PERF_RECORD_COMM && record_read_comm(record, &comm) && comm.exec) {
		TRY_ALLOC(process = map_put(&runtimes->processes, &comm.pid));
		process->last_exec = max_u64(process->last_exec, time);
	} else if (record->type == PERF_RECORD_FORK && record_read_task(record, &task)) {
		if (task.pid != task.tid) {
			observe_thread(runtimes, task.pid);
			return NULL;
		}
		TRY_ALLOC(process = map_put(&runtimes->processes, &task.pid));
		process->parent = task.parent_pid;
		process->forked = time;
	}
	return NULL;
}

struct instance *runtimes_writer_of(const struct runtimes *runtimes, const struct followed_source *source)
{
	const struct runtime_process *process = map_get(&runtimes->processes, &source->pid);
	struct instance *bystander = NULL;

	for (int step = 0; process && step < ANCESTRY_MAX; step++) {
		for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++) {
			uint32_t number = process->instances[kind];
			struct instance *instance = number ? &runtimes->instances.items[number - 1] : NULL;

			if (!instance || (source->is_dump && instance->time < process->last_exec))
				continue;
			if (runtime_traits(kind)->files & runtime_file_of(source))
				return instance;
			bystander = instance;
		}
		if (bystander || process->last_exec)
			break;
		process = map_get(&runtimes->processes, &process->parent);
	}
	return bystander;
}

static void keep_working_directories_clean(struct runtimes *runtimes)
{
	cleanup_sweep(&runtimes->cleanup, false);
	for (struct followed_source source; jit_follower_next_opened(*runtimes->follower, &source);) {
		const struct instance *writer = source.is_dump ? runtimes_writer_of(runtimes, &source) : NULL;

		if (writer && writer->sighting.kind == RUNTIME_NODE && (writer->ours & RUNTIME_DUMP))
			cleanup_remove(&runtimes->cleanup, RUNTIME_NODE, &source);
	}
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct runtimes *runtimes = context;

	for (struct record record = { 0 }; records_next(records, size, &record);)
		if (record.type != PERF_RECORD_SAMPLE)
			TRY(observe(runtimes, &record));
	return sink_take(&runtimes->next, records, size);
}

static struct error *end_round(void *context)
{
	struct runtimes *runtimes = context;

	attacher_collect(&runtimes->attacher, 0, runtimes->notes);
	keep_working_directories_clean(runtimes);
	return sink_end_round(&runtimes->next);
}

static struct error *end_pass(void *context)
{
	struct runtimes *runtimes = context;

	keep_working_directories_clean(runtimes);
	return sink_end_pass(&runtimes->next);
}

static uint64_t timeout(void *context)
{
	return sink_timeout(&((const struct runtimes *)context)->next);
}

struct record_sink runtimes_sink(struct runtimes *runtimes, const struct perf_event_attr *attr,
				 int32_t command, struct jit_follower *const *follower,
				 struct record_sink next)
{
	const uint64_t last_fields = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	runtimes->next = next;
	runtimes->follower = follower;
	runtimes->command = command;
	runtimes->is_monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	runtimes->time_from_end = sizeof(uint64_t) * __builtin_popcountll(attr->sample_type & last_fields);
	return (struct record_sink){ take, end_round, runtimes, end_pass, timeout };
}

void runtimes_destroy(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	attacher_free(&runtimes->attacher);
	cleanup_free(&runtimes->cleanup);
	runtime_switches_free(&runtimes->switches);
	map_free(&runtimes->processes);
	map_free(&runtimes->attached);
	vector_free(&runtimes->instances);
	buffer_free(&runtimes->seen);
	free(runtimes);
}
