#include "record/managed/tracker.h"

#include "base/clock.h"
#include "format/jit_mapping.h"
#include "record/system/proc.h"

enum {
	/* An attachment is tried again after a part of the time that it has waited, within these bounds. */
	RETRY_DIVISOR = 8,
	MIN_RETRY = 2000000,
	MAX_RETRY = 1000000000,
	/* A runtime that cannot be attached for longer may be running unseen. */
	MAX_START_UP = 500000000
};

static void drop_first_phase(struct managed_process *process)
{
	if (process->phases.count == 1 || !process->phases.items[1].has_frames)
		code_log_forget(&process->tracker->code, process->pid);
	event_set_leave(&process->tracker->sets, process->phases.items->set, process->pid);
	vector_drop_first(&process->phases, 1);
	process->tracker->process_count -= !process->phases.count;
}

/* Forgets the runtimes that were mapped up to that time. */
static void drop_runtimes(struct managed_process *process, uint64_t time)
{
	size_t kept = 0;

	for (size_t i = 0; i < process->runtime_count; i++) {
		if (process->runtimes[i].file.time > time)
			process->runtimes[kept++] = process->runtimes[i];
		else
			instance_release(process->runtimes[i].model);
	}
	process->runtime_count = kept;
	process->needs_set &= kept > 0;
	process->dump_mapped = process->dump_mapped > time ? process->dump_mapped : 0;
}

static void destroy_process(void *data)
{
	struct managed_process *process = data;

	drop_runtimes(process, UINT64_MAX);
	while (process->phases.count)
		drop_first_phase(process);
	vector_free(&process->phases);
}

static const struct task_data_type process_type = { sizeof(struct managed_process), destroy_process };

struct managed_process *tracker_find(const struct tracker *tracker, int32_t pid)
{
	return task_data_get(&tracker->context->processes, pid, &process_type);
}

struct phase managed_process_phase(const struct managed_process *process, uint64_t time)
{
	for (size_t i = process ? process->phases.count : 0; i--;)
		if (process->phases.items[i].since <= time)
			return process->phases.items[i];
	return (struct phase){ 0 };
}

/* Gives the process's entry, and lists it as unsettled. */
static struct error *unsettle(struct tracker *tracker, int32_t pid, struct managed_process **process)
{
	TRY_ALLOC(*process = task_data_put(&tracker->context->processes, pid, &process_type));
	(*process)->tracker = tracker;
	(*process)->pid = pid;
	TRY_ALLOC((*process)->is_listed || vector_push(&tracker->unsettled, pid));
	(*process)->is_listed = true;
	return NULL;
}

/*
 * Another CPU's ring buffer can bring an earlier record in a later pass. The phase becomes a user of its set.
 */
static struct error *add_phase(struct managed_process *process, struct phase phase)
{
	size_t at = process->phases.count;

	TRY_ALLOC(vector_push(&process->phases, phase));
	for (; at && process->phases.items[at - 1].since > phase.since; at--)
		process->phases.items[at] = process->phases.items[at - 1];
	process->phases.items[at] = phase;
	process->tracker->process_count += process->phases.count == 1;
	if (phase.set)
		phase.set->users++;
	return NULL;
}

static struct error *end_program(struct tracker *tracker, int32_t pid, uint64_t time)
{
	struct managed_process *process = tracker_find(tracker, pid);

	if (!process || !process->phases.count)
		return NULL;
	TRY(unsettle(tracker, pid, &process));
	drop_runtimes(process, time);
	process->may_have_ended = false;
	return add_phase(process, (struct phase){ time });
}

/* Apache unloads its modules, and loads them again. Any other mapping of the file has another part of it. */
static bool is_reloaded(const struct file_mapping *before, const struct file_mapping *file)
{
	return file->time > before->time && file->start != before->start && file->offset == before->offset &&
	       file->size == before->size;
}

/* A process that writes a jitdump has its names, so nobody needs to be told how to get them. */
static void drop_advice(struct managed_process *process)
{
	for (size_t i = 0; process->dump_mapped && i < process->runtime_count; i++) {
		struct tracked_runtime *tracked = &process->runtimes[i];

		if (tracked->sighting && !tracked->model) {
			tracked->sighting->samples = 0;
			tracked->sighting = &process->tracker->sightings.untold;
		}
	}
}

static struct error *add_runtime(struct managed_process *process, const struct runtime *runtime,
				 struct file_mapping file)
{
	struct tracked_runtime *added = &process->runtimes[process->runtime_count];

	for (size_t i = 0; i < process->runtime_count; i++)
		if (process->runtimes[i].runtime == runtime && process->runtimes[i].file.path == file.path)
			added = &process->runtimes[i];
	if (added < &process->runtimes[process->runtime_count]) {
		/* V8 maps a part of its binary again elsewhere, and /proc may list that copy first. */
		bool was_copy = !added->sighting && file.size > added->file.size;

		if (!was_copy && !is_reloaded(&added->file, &file))
			return NULL;
		instance_release(added->model);
	} else if (process->runtime_count < MAX_RUNTIMES) {
		process->runtime_count++;
	} else {
		return NULL;
	}
	process->first_try = process->next_try = 0;
	*added = (struct tracked_runtime){ runtime, file };
	if (!runtime->attach)
		TRY_ALLOC(added->sighting = sightings_add(&process->tracker->sightings, runtime, "", "", ""));
	/* The samples within the mapping count towards the advice, and generated code can be anywhere. */
	if (!runtime->attach && runtime->has_code) {
		added->file.start = 0;
		added->file.size = UINT64_MAX;
	}

	struct phase before = managed_process_phase(process, file.time);

	/* The set that it has serves until the next one is open. */
	if (before.has_frames)
		return NULL;
	return add_phase(process, (struct phase){ file.time, runtime->attach });
}

static struct error *apply_mapping(struct tracker *tracker, const struct sideband *sideband)
{
	const struct tracked_task *task = processes_find(&tracker->context->processes, sideband->pid);
	bool is_over = task && max_u64(task->exited, task->last_exec) > sideband->time && sideband->time;
	struct managed_process *process = tracker_find(tracker, sideband->pid);
	const struct runtime *runtime;
	struct file_mapping file;

	if (process && jit_marker_path_length(sideband->mmap.path)) {
		process->dump_mapped = process->dump_mapped ?: max_u64(sideband->time, 1);
		drop_advice(process);
		return NULL;
	}
	TRY(runtime_binaries_recognise(&tracker->binaries, &sideband->mmap, !is_over, &runtime, &file));
	if (!runtime)
		return NULL;
	file.time = sideband->time;
	TRY(unsettle(tracker, sideband->pid, &process));
	return add_runtime(process, runtime, file);
}

/* A child that was born before its parent's set was whole gets a set of its own. */
static struct error *apply_fork(struct tracker *tracker, const struct sideband *fork)
{
	const struct managed_process *parent = tracker_find(tracker, fork->parent_pid);
	struct phase phase = managed_process_phase(parent, fork->time);
	struct managed_process *child = tracker_find(tracker, fork->pid);

	if (child)
		child->last_attached = NULL;
	TRY(end_program(tracker, fork->pid, fork->time));
	if (!parent || (!parent->runtime_count && !phase.has_frames))
		return NULL;
	TRY(unsettle(tracker, fork->pid, &child));
	for (size_t i = 0; i < parent->runtime_count && child->runtime_count < MAX_RUNTIMES; i++) {
		struct tracked_runtime inherited = parent->runtimes[i];

		if (inherited.file.time > fork->time)
			continue;
		if (inherited.counted)
			inherited.counted->processes++;
		inherited.is_inherited = true;
		inherited.file.pid = fork->pid;
		inherited.model = inherited.model ? instance_hold(inherited.model) : NULL;
		child->runtimes[child->runtime_count++] = inherited;
		child->needs_set |= inherited.model && !phase.set;
	}
	child->dump_mapped = parent->dump_mapped;
	return add_phase(child, (struct phase){ fork->time, phase.has_frames, phase.set });
}

/* A fork that only starts another program does not count as a process of the runtime. */
static struct error *apply_exec(struct tracker *tracker, const struct sideband *exec)
{
	struct managed_process *process = tracker_find(tracker, exec->pid);

	for (size_t i = 0; process && i < process->runtime_count; i++) {
		const struct tracked_runtime *tracked = &process->runtimes[i];

		if (tracked->is_inherited && tracked->counted && tracked->file.time <= exec->time) {
			tracked->counted->processes--;
			process->last_attached = NULL;
		}
	}
	return end_program(tracker, exec->pid, exec->time);
}

static struct error *apply(void *context, const struct sideband *sideband)
{
	struct tracker *tracker = context;
	struct managed_process *process;

	if (sideband->kind == SIDEBAND_MMAP)
		return apply_mapping(tracker, sideband);
	if (sideband->kind == SIDEBAND_FORK)
		return apply_fork(tracker, sideband);
	if (sideband->kind == SIDEBAND_EXEC)
		return apply_exec(tracker, sideband);
	if (!tracker_find(tracker, sideband->pid))
		return NULL;
	TRY(unsettle(tracker, sideband->pid, &process));
	process->may_have_ended = process->phases.count;
	return NULL;
}

struct error *tracker_observe(struct tracker *tracker, const struct sideband *sideband)
{
	bool maps_code = sideband->kind == SIDEBAND_MMAP && sideband->mmap.executable &&
			 sideband->mmap.inode && record_mode(sideband->record) == PERF_RECORD_MISC_USER;

	if (sideband->kind == SIDEBAND_THREAD_EXIT)
		event_set_end_thread(
			&tracker->sets,
			managed_process_phase(tracker_find(tracker, sideband->pid), UINT64_MAX).set,
			sideband->pid, sideband->tid);
	if (maps_code || (sideband->kind == SIDEBAND_FORK && !sideband->is_synthesized) ||
	    sideband->kind == SIDEBAND_EXEC || sideband->kind == SIDEBAND_EXIT)
		return sideband_queue_push(&tracker->sideband, sideband);
	return NULL;
}

static struct error *attach(struct tracker *tracker, struct managed_process *process,
			    struct tracked_runtime *tracked)
{
	const struct runtime *runtime = tracked->runtime;
	CLEANUP(free_pointer) void *layout = calloc(1, runtime->layout_size + 1);
	struct runtime_attachment attachment = { .is_launched =
							 tracker->context->plan->scope.kind == SCOPE_COMMAND,
						 .layout = layout };
	enum attach_result result;
	uint64_t now = clock_now(tracker->sets.sampling.clock);

	TRY_ALLOC(layout);
	TRY(runtime_binaries_attach(&tracker->binaries, runtime, &tracked->file, &attachment, &result));
	if (attachment.is_starting && process->runtime_count == 1 && tracked->file.time &&
	    now - tracked->file.time < MAX_START_UP)
		process->starting_until = now;
	if (result == ATTACH_LATER)
		return NULL;
	TRY_ALLOC(tracked->sighting = sightings_add(&tracker->sightings, runtime, attachment.version,
						    result == ATTACH_REFUSED ? attachment.problem : "",
						    attachment.caveat));
	tracked->sighting->processes += tracked->sighting != process->last_attached;
	process->last_attached = tracked->counted = tracked->sighting;
	if (result == ATTACH_DONE)
		TRY_ALLOC(tracked->model = instance_create(runtime, layout, 0));
	process->needs_set |= result == ATTACH_DONE;
	drop_advice(process);
	return NULL;
}

static struct error *start_set(struct tracker *tracker, int32_t pid, const struct instances *models,
			       struct event_set **set)
{
	if (!tracker->sets.specs.count)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "they cannot be read for these events"),
				       "record a clock, cycles or another plain event, without :S and -G");
	TRY(event_set_open(&tracker->sets, pid, models, set));

	struct error *error = readers_update(&tracker->readers, &tracker->sets);

	if (tracker->readers.threads.count) {
		tracker->context->ring_alarm_fd = tracker->readers.alarm_fd;
		pumps_stop_polling(&tracker->context->pumps);
	}
	if (error)
		event_set_leave(&tracker->sets, *set, 0);
	else
		counters_start(&(*set)->counters, 0);
	return error;
}

/* A process that gets no set keeps the recording's own samples, and its runtime's note says why. */
static struct error *give_set(struct tracker *tracker, struct managed_process *process)
{
	struct tracked_runtime *first = NULL;
	struct instances models = { 0 };
	struct event_set *set = NULL;

	for (size_t i = 0, count = 0; i < process->runtime_count; i++) {
		if (process->runtimes[i].model &&
		    (process->runtimes[i].runtime->has_code || !tracker->sets.only_finds_code)) {
			first = first ?: &process->runtimes[i];
			models.items[count++] = process->runtimes[i].model;
		}
	}
	process->needs_set = false;
	if (!first)
		return NULL;

	struct error *error = start_set(tracker, process->pid, &models, &set);

	if (error) {
		CLEANUP(buffer_free) struct buffer problem = { 0 };

		buffer_printf(&problem, "%s%s%s", error->message, error->cure ? "; " : "", error->cure ?: "");
		error_destroy(error);
		TRY_ALLOC(first->sighting = sightings_add(&tracker->sightings, first->runtime, "",
							  buffer_text(&problem), ""));
		return NULL;
	}
	error = add_phase(process, (struct phase){ clock_now(tracker->sets.sampling.clock), true, set });
	event_set_leave(&tracker->sets, set, 0);
	TRY(error);
	TRY_ALLOC(!tracker->context->sampling.wall ||
		  vector_push(&tracker->context->newly_managed, process->pid));
	return NULL;
}

static bool awaits_attachment(const struct managed_process *process)
{
	for (size_t i = 0; i < process->runtime_count; i++)
		if (!process->runtimes[i].sighting)
			return true;
	return false;
}

static struct error *try_attaching(struct tracker *tracker, struct managed_process *process)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (now >= process->next_try) {
		for (size_t i = 0; i < process->runtime_count; i++)
			if (!process->runtimes[i].sighting)
				TRY(attach(tracker, process, &process->runtimes[i]));
		process->first_try = process->first_try ?: now;
		process->next_try =
			now +
			min_u64(max_u64((now - process->first_try) / RETRY_DIVISOR, MIN_RETRY), MAX_RETRY);
	}
	if (awaits_attachment(process))
		tracker->timeout = min_u64(tracker->timeout, process->next_try - now);
	return NULL;
}

static bool is_plain(struct phase phase, const struct managed_process *process)
{
	return !phase.has_frames && !process->runtime_count;
}

static struct error *settle(struct tracker *tracker, struct managed_process *process, uint64_t horizon)
{
	/* Other threads may outlive the main thread. */
	if (process->may_have_ended && !proc_is_running(process->pid))
		TRY(end_program(tracker, process->pid, clock_now(tracker->sets.sampling.clock)));
	if (awaits_attachment(process))
		TRY(try_attaching(tracker, process));
	if (process->needs_set && !tracker->context->counters.start_time)
		TRY(give_set(tracker, process));
	while (process->phases.count > 1 ? process->phases.items[1].since <= horizon
					 : process->phases.count && is_plain(*process->phases.items, process))
		drop_first_phase(process);
	process->is_listed = process->may_have_ended || process->needs_set || awaits_attachment(process) ||
			     process->phases.count > 1;
	return NULL;
}

struct error *tracker_end_pass(struct tracker *tracker, uint64_t horizon)
{
	size_t kept = 0;

	tracker->timeout = UINT64_MAX;
	TRY(sideband_queue_flush(&tracker->sideband, apply, tracker));
	for (size_t i = 0; i < tracker->unsettled.count; i++) {
		struct managed_process *process = tracker_find(tracker, (int32_t)tracker->unsettled.items[i]);

		TRY(process ? settle(tracker, process, horizon) : NULL);
		if (process && process->is_listed)
			tracker->unsettled.items[kept++] = process->pid;
	}
	tracker->unsettled.count = kept;
	return NULL;
}

void tracker_let_go(struct tracker *tracker)
{
	if (tracker->context)
		task_data_clear(&tracker->context->processes, &process_type);
}

void tracker_free(struct tracker *tracker)
{
	readers_stop(&tracker->readers);
	tracker_let_go(tracker);
	event_sets_free(&tracker->sets);
	runtime_binaries_free(&tracker->binaries);
	sightings_free(&tracker->sightings);
	code_log_free(&tracker->code);
	sideband_queue_free(&tracker->sideband);
	vector_free(&tracker->unsettled);
}
