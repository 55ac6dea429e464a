/* When a recording ends: lets the runtimes go, removes their files, and explains what has no names. */
#include <poll.h>

#include "record/runtimes/state.h"
#include "record/system/proc.h"

/* These times are in milliseconds. */
enum {
	WAIT_AT_END = 200,
	STEP = 5
};

static bool still_runs(const struct runtimes *runtimes, const struct instance *instance)
{
	const struct tracked_task *task = processes_find(runtimes->processes, instance->pid);
	struct proc_status status;

	return task->forked <= instance->time && proc_read_status(instance->pid, &status) &&
	       !status.process_ended;
}

/* After Ctrl-C the command can end just before its children do, and they have yet to flush their dumps. */
static void wait_for_stragglers(struct runtimes *runtimes)
{
	int left = WAIT_AT_END;

	vector_for_each(instance, &runtimes->instances) {
		if (!instance->ours || map_get(&runtimes->attached, &instance->pid))
			continue;
		for (; (instance->outlives = still_runs(runtimes, instance)) && left > 0; left -= STEP)
			poll(NULL, 0, STEP);
	}
}

struct error *runtimes_release(void *state)
{
	struct runtimes *runtimes = state;

	wait_for_stragglers(runtimes);
	attacher_collect(&runtimes->attacher, WAIT_AT_END, runtimes->notes);
	attacher_free(&runtimes->attacher);
	vector_for_each(instance, &runtimes->instances)
		if (instance->is_switched && instance->kind == RUNTIME_HOTSPOT &&
		    still_runs(runtimes, instance))
			TRY(attacher_start(&runtimes->attacher,
					   (struct attach_request){ instance->pid, true, .stops = true },
					   runtimes->notes));
	attacher_collect(&runtimes->attacher, WAIT_FOR_ATTACH, runtimes->notes);
	return NULL;
}

static void remove_files(struct runtimes *runtimes, bool only_whole)
{
	size_t count;
	const struct followed_source *sources = jit_follower_sources(runtimes->follower, &count);

	cleanup_sweep(&runtimes->cleanup, true);
	for (size_t i = 0; i < count; i++) {
		struct instance *writer = runtimes_writer_of(runtimes, &sources[i]);

		if (!writer || (only_whole && !sources[i].stored_whole))
			continue;
		writer->found |= runtime_file_of(&sources[i]);
		if (writer->ours & runtime_file_of(&sources[i]))
			cleanup_remove(&runtimes->cleanup, writer->kind, &sources[i]);
	}
	vector_for_each(instance, &runtimes->instances)
		if (instance->ours && !still_runs(runtimes, instance))
			cleanup_remove_leftovers(&runtimes->cleanup, instance->kind, instance->inner_pid);
}

/* Returns why a runtime that sonde switched on may still have written nothing, or NULL. */
static const char *failure_of(const struct runtimes *runtimes, enum runtime_kind kind)
{
	if (kind == RUNTIME_HOTSPOT)
		return runtimes->attacher.has_complained
			       ? NULL
			       : "it ended before the agent came, or has no /tmp that it can write";
	if (kind == RUNTIME_NODE)
		return "it ended at once, or could not write them. V8 aborts where it cannot write in /tmp; "
		       "for such a place, record with NODE_OPTIONS=--no-perf-basic-prof";
	return "it could not write them, or was built without perf support";
}

struct error *runtimes_clean_up(void *state)
{
	remove_files(state, true);
	return NULL;
}

static void explain(const struct runtimes *runtimes, const struct instance *instance)
{
	enum runtime_kind kind = instance->kind;
	const struct runtime_traits *traits = runtime_traits(kind);
	const struct runtime_switch *given = &runtimes->switches.of[kind];
	const char *reason = instance->is_switched ? failure_of(runtimes, kind) : given->obstacle;

	if (instance->owes_dump && instance->found == RUNTIME_MAP)
		notes_add(runtimes->notes,
			  "Node.js left no jitdump, so its functions have no lines. If it ran in a directory "
			  "that it cannot write, V8 has also logged to its standard output; to avoid that, "
			  "record with NODE_OPTIONS=--perf-basic-prof-only-functions");
	if (instance->found)
		return;
	if (reason)
		notes_add(runtimes->notes, "%s gave no names for its code: %s", traits->name, reason);
	else if (!instance->is_switched && !given->users_own)
		notes_add(runtimes->notes,
			  "%s gave no names for its code: it ran without sonde's settings; %s%s",
			  traits->name, traits->by_hand ? "start it with " : "record it with -p",
			  traits->by_hand ? traits->by_hand : "");
}

static void leave_running(struct runtimes *runtimes, const struct instance *instance)
{
	enum runtime_kind kind = instance->kind;

	cleanup_remove_unseen(&runtimes->cleanup, kind, instance->pid, instance->ours);
	if (kind != RUNTIME_HOTSPOT)
		notes_add(runtimes->notes,
			  "%s runs on after the command, and keeps naming its code in deleted files; restart "
			  "it to end that",
			  runtime_traits(kind)->name);
}

static struct error *list_seen(struct runtimes *runtimes)
{
	const char *earlier = runtimes->base.context->outcome->runtimes;
	struct buffer *out = &runtimes->seen;
	size_t counts[RUNTIME_COUNT] = { 0 };

	buffer_string(out, earlier ?: "");
	vector_for_each(instance, &runtimes->instances)
		counts[instance->kind] += instance->kind != RUNTIME_HOTSPOT; /* which is listed as read */
	for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++) {
		if (counts[kind])
			buffer_printf(out, "%s%s", out->size ? ", " : "", runtime_traits(kind)->name);
		if (counts[kind] > 1)
			buffer_printf(out, " (%zu processes)", counts[kind]);
	}
	TRY_ALLOC(!out->failed);
	return NULL;
}

struct error *runtimes_conclude(void *state)
{
	struct runtimes *runtimes = state;

	if (runtimes->base.context->has_failed)
		return NULL;
	remove_files(runtimes, false);
	vector_for_each(instance, &runtimes->instances) {
		if (instance->outlives && still_runs(runtimes, instance))
			leave_running(runtimes, instance);
		else
			explain(runtimes, instance);
	}
	TRY(list_seen(runtimes));
	if (runtimes->seen.size)
		runtimes->base.context->outcome->runtimes = buffer_text(&runtimes->seen);
	return NULL;
}
