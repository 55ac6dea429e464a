#include "record/runtimes/runtimes.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "format/record.h"
#include "record/runtimes/attach.h"
#include "record/runtimes/launch.h"
#include "record/runtimes/litter.h"
#include "record/runtimes/switches.h"
#include "record/system/proc.h"

enum {
	/* In milliseconds. */
	WAIT_FOR_ATTACH = 5000,
	WAIT_AT_END = 200,
	STEP = 5,
	LONGEST_ANCESTRY = 1000
};

/* A runtime in a process. */
struct instance {
	struct runtime_sighting sighting;
	int32_t pid, inner_pid;
	uint64_t time;
	bool is_switched; /* by sonde */
	bool has_our_logs; /* V8's */
	bool owes_dump; /* a V8 that was asked for one */
	bool outlives; /* the recording */
	unsigned ours, found; /* the files that are sonde's doing, and those that were stored */
};

/* Records from different CPUs come in any order, so this is only collected, and read at the end. */
struct lineage {
	int32_t parent;
	uint64_t forked, last_exec;
	uint32_t instances[RUNTIME_COUNT]; /* counted from 1 */
};

struct runtimes {
	const struct scope *scope;
	struct notes *notes;
	struct runtime_switches switches;
	struct attacher attacher;
	struct litter litter;
	struct record_sink next;
	struct jit_follower *const *follower;
	size_t time_from_end;
	bool is_monotonic;
	int32_t command;
	MAP(struct lineage) lineages;
	VECTOR(struct instance) instances;
	MAP(bool) visited; /* the pids of the JVMs that were attached to before the start */
	struct buffer seen;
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
		TRY_ALLOC(map_put(&runtimes->visited, pid));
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
	made->litter.since = clock_now(CLOCK_REALTIME);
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
	for (int step = 0; runtimes->command && pid > 1 && step < LONGEST_ANCESTRY; step++) {
		const struct lineage *lineage = map_get(&runtimes->lineages, &pid);

		if (pid == runtimes->command)
			return runtimes->scope->kind != SCOPE_TASKS;
		if (lineage && lineage->parent)
			pid = lineage->parent;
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
	instance->inner_pid = litter_add_view(&runtimes->litter, instance->pid);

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
		TRY(litter_add_v8_logs(&runtimes->litter, instance->inner_pid));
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

	struct lineage *lineage = map_put(&runtimes->lineages, &mmap->pid);

	TRY_ALLOC(lineage);

	uint32_t *number = &lineage->instances[instance.sighting.kind];
	struct instance *known = *number ? &runtimes->instances.items[*number - 1] : NULL;

	/* The version of a "python" shows only in its library. */
	if (known && known->time >= max_u64(lineage->forked, lineage->last_exec)) {
		if (instance.sighting.major)
			known->sighting = instance.sighting;
		if (runtime_is_too_old(known->sighting))
			known->ours = known->is_switched = false;
		return NULL;
	}
	/* A launcher that calls exec on itself is one process, not two. */
	if (!known || known->time < lineage->forked) {
		TRY_ALLOC(vector_push(&runtimes->instances, instance));
		*number = runtimes->instances.count;
	}
	known = &runtimes->instances.items[*number - 1];
	*known = instance;
	if (instance.sighting.kind == RUNTIME_HOTSPOT && map_get(&runtimes->visited, &mmap->pid)) {
		known->is_switched = true;
		known->ours = RUNTIME_DUMP;
		known->inner_pid = litter_add_view(&runtimes->litter, mmap->pid);
		return NULL;
	}
	return is_commands_own(runtimes, mmap->pid) ? examine(runtimes, known) : NULL;
}

static void observe_thread(struct runtimes *runtimes, int32_t pid)
{
	const struct lineage *lineage = map_get(&runtimes->lineages, &pid);
	uint32_t number = lineage ? lineage->instances[RUNTIME_NODE] : 0;

	if (number && runtimes->instances.items[number - 1].has_our_logs)
		litter_expect_v8_log(&runtimes->litter, pid);
}

static struct error *observe(struct runtimes *runtimes, const struct record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	struct lineage *lineage;

	if (record->type >= RECORD_FIRST_USER_TYPE || record->size < runtimes->time_from_end)
		return NULL;

	uint64_t time = load_u64(record->bytes + record->size - runtimes->time_from_end, false);

	if (record->type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap))
		return observe_mapping(runtimes, &mmap, time);
	if (record->type == PERF_RECORD_COMM && record_read_comm(record, &comm) && comm.exec) {
		TRY_ALLOC(lineage = map_put(&runtimes->lineages, &comm.pid));
		lineage->last_exec = max_u64(lineage->last_exec, time);
	} else if (record->type == PERF_RECORD_FORK && record_read_task(record, &task)) {
		if (task.pid != task.tid) {
			observe_thread(runtimes, task.pid);
			return NULL;
		}
		TRY_ALLOC(lineage = map_put(&runtimes->lineages, &task.pid));
		lineage->parent = task.parent_pid;
		lineage->forked = time;
	}
	return NULL;
}

static unsigned file_of(const struct followed_source *source)
{
	return source->is_dump ? RUNTIME_DUMP : RUNTIME_MAP;
}

/*
 * The runtime that wrote a file, in its process or in one that this was forked from. A dump that follows an
 * exec is the new program's, and any other JIT in a runtime that writes no dump has its own reasons.
 */
static struct instance *writer_of(const struct runtimes *runtimes, const struct followed_source *source)
{
	const struct lineage *lineage = map_get(&runtimes->lineages, &source->pid);
	struct instance *bystander = NULL;

	for (int step = 0; lineage && step < LONGEST_ANCESTRY; step++) {
		for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++) {
			uint32_t number = lineage->instances[kind];
			struct instance *instance = number ? &runtimes->instances.items[number - 1] : NULL;

			if (!instance || (source->is_dump && instance->time < lineage->last_exec))
				continue;
			if (runtime_traits(kind)->files & file_of(source))
				return instance;
			bystander = instance;
		}
		if (bystander || lineage->last_exec)
			break;
		lineage = map_get(&runtimes->lineages, &lineage->parent);
	}
	return bystander;
}

static void keep_working_folders_clean(struct runtimes *runtimes)
{
	litter_sweep(&runtimes->litter, false);
	for (struct followed_source source; jit_follower_next_opened(*runtimes->follower, &source);) {
		const struct instance *writer = source.is_dump ? writer_of(runtimes, &source) : NULL;

		if (writer && writer->sighting.kind == RUNTIME_NODE && (writer->ours & RUNTIME_DUMP))
			litter_remove(&runtimes->litter, RUNTIME_NODE, &source);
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
	keep_working_folders_clean(runtimes);
	return sink_end_round(&runtimes->next);
}

static struct error *end_pass(void *context)
{
	struct runtimes *runtimes = context;

	keep_working_folders_clean(runtimes);
	return sink_end_pass(&runtimes->next);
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
	return (struct record_sink){ take, end_round, runtimes, end_pass };
}

static bool still_runs(const struct runtimes *runtimes, const struct instance *instance)
{
	const struct lineage *lineage = map_get(&runtimes->lineages, &instance->pid);
	struct proc_status status;

	return lineage && lineage->forked <= instance->time && proc_read_status(instance->pid, &status) &&
	       !status.process_ended;
}

/* After Ctrl-C the command can end just before its children do, and they have yet to flush their dumps. */
static void wait_for_stragglers(struct runtimes *runtimes)
{
	int left = WAIT_AT_END;

	vector_for_each(instance, &runtimes->instances) {
		if (!instance->ours || map_get(&runtimes->visited, &instance->pid))
			continue;
		for (; (instance->outlives = still_runs(runtimes, instance)) && left > 0; left -= STEP)
			poll(NULL, 0, STEP);
	}
}

struct error *runtimes_release(struct runtimes *runtimes)
{
	wait_for_stragglers(runtimes);
	attacher_collect(&runtimes->attacher, WAIT_AT_END, runtimes->notes);
	attacher_free(&runtimes->attacher);
	vector_for_each(instance, &runtimes->instances)
		if (instance->is_switched && instance->sighting.kind == RUNTIME_HOTSPOT &&
		    still_runs(runtimes, instance))
			TRY(attacher_start(&runtimes->attacher,
					   (struct attach_request){ instance->pid, true, .stops = true },
					   runtimes->notes));
	attacher_collect(&runtimes->attacher, WAIT_FOR_ATTACH, runtimes->notes);
	return NULL;
}

static void tidy_up(struct runtimes *runtimes, const struct followed_source *sources, size_t count)
{
	litter_sweep(&runtimes->litter, true);
	for (size_t i = 0; i < count; i++) {
		struct instance *writer = writer_of(runtimes, &sources[i]);

		if (!writer)
			continue;
		writer->found |= file_of(&sources[i]);
		if (writer->ours & file_of(&sources[i]))
			litter_remove(&runtimes->litter, writer->sighting.kind, &sources[i]);
	}
	vector_for_each(instance, &runtimes->instances)
		if (instance->ours && !still_runs(runtimes, instance))
			litter_remove_leftovers(&runtimes->litter, instance->sighting.kind,
						instance->inner_pid);
}

/* Why a runtime that sonde switched on may still have written nothing, or NULL. */
static const char *failure_of(const struct runtimes *runtimes, enum runtime_kind kind)
{
	if (kind == RUNTIME_HOTSPOT)
		return runtimes->attacher.has_complained
			       ? NULL
			       : "it ended before the agent came, or has no /tmp that it can write";
	if (kind == RUNTIME_NODE)
		return "it ended at once, or could not write them. V8 aborts where it cannot write in /tmp; "
		       "for such a place, record with NODE_OPTIONS=--no-perf-basic-prof";
	if (kind == RUNTIME_CPYTHON)
		return "it ran with -E or -I, or was built without perf support; try -X perf";
	return "it could not write them, or was built without perf support";
}

struct error *runtimes_tidy(struct runtimes *runtimes, const struct followed_source *sources, size_t count)
{
	CLEANUP(vector_cleanup) VECTOR(struct followed_source) whole = { 0 };

	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(!sources[i].stored_whole || vector_push(&whole, sources[i]));
	tidy_up(runtimes, whole.items, whole.count);
	return NULL;
}

static void explain(const struct runtimes *runtimes, const struct instance *instance)
{
	struct runtime_sighting sighting = instance->sighting;
	const struct runtime_traits *traits = runtime_traits(sighting.kind);
	const struct runtime_switch *given = &runtimes->switches.of[sighting.kind];
	const char *reason = instance->is_switched ? failure_of(runtimes, sighting.kind) : given->obstacle;

	if (instance->owes_dump && instance->found == RUNTIME_MAP)
		notes_add(runtimes->notes,
			  "Node.js left no jitdump, so its functions have no lines. If it ran in a folder "
			  "that it cannot write, V8 has also logged to its standard output; to avoid that, "
			  "record with NODE_OPTIONS=--perf-basic-prof-only-functions");
	if (instance->found)
		return;
	if (runtime_is_too_old(sighting))
		notes_add(runtimes->notes,
			  "CPython %u.%u cannot name its Python functions, so only the interpreter's own "
			  "show; 3.12 and later can",
			  sighting.major, sighting.minor);
	else if (reason)
		notes_add(runtimes->notes, "%s gave no names for its code: %s", traits->name, reason);
	else if (!instance->is_switched && !given->users_own)
		notes_add(runtimes->notes,
			  "%s gave no names for its code: it ran without sonde's settings; %s%s",
			  traits->name, traits->by_hand ? "start it with " : "record it with -p",
			  traits->by_hand ? traits->by_hand : "");
}

static void leave_running(struct runtimes *runtimes, const struct instance *instance)
{
	enum runtime_kind kind = instance->sighting.kind;

	litter_remove_unseen(&runtimes->litter, kind, instance->pid, instance->ours);
	if (kind != RUNTIME_HOTSPOT)
		notes_add(runtimes->notes,
			  "%s runs on after the command, and keeps naming its code in deleted files; restart "
			  "it to end that",
			  runtime_traits(kind)->name);
}

static struct error *list_seen(struct runtimes *runtimes)
{
	MAP(size_t) counts = { 0 };
	struct buffer *out = &runtimes->seen;

	vector_for_each(instance, &runtimes->instances) {
		size_t *count = map_put(&counts, &instance->sighting);

		out->failed |= !count;
		if (count)
			++*count;
	}
	for (uint32_t i = 0; i < counts.values.count; i++) {
		const struct runtime_sighting *sighting = interner_get(&counts.keys, i).bytes;

		buffer_printf(out, "%s%s", i ? ", " : "", runtime_traits(sighting->kind)->name);
		if (sighting->major)
			buffer_printf(out, " %u.%u", sighting->major, sighting->minor);
		if (counts.values.items[i] > 1)
			buffer_printf(out, " (%zu processes)", counts.values.items[i]);
	}
	map_free(&counts);
	TRY_ALLOC(!out->failed);
	return NULL;
}

struct error *runtimes_finish(struct runtimes *runtimes, const struct followed_source *sources, size_t count,
			      const char **seen)
{
	*seen = NULL;
	tidy_up(runtimes, sources, count);
	vector_for_each(instance, &runtimes->instances) {
		if (instance->outlives && still_runs(runtimes, instance))
			leave_running(runtimes, instance);
		else
			explain(runtimes, instance);
	}
	TRY(list_seen(runtimes));
	if (runtimes->seen.size)
		*seen = buffer_text(&runtimes->seen);
	return NULL;
}

void runtimes_destroy(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	attacher_free(&runtimes->attacher);
	litter_free(&runtimes->litter);
	runtime_switches_free(&runtimes->switches);
	map_free(&runtimes->lineages);
	map_free(&runtimes->visited);
	vector_free(&runtimes->instances);
	buffer_free(&runtimes->seen);
	free(runtimes);
}
