/* When a recording ends: lets the JIT compilers go, removes their files, and explains what has no names. */
#include <poll.h>

#include "record/jit_switches/state.h"
#include "record/system/proc.h"

/* These times are in milliseconds. */
enum {
	WAIT_AT_END = 200,
	STEP = 5
};

static bool still_runs(const struct switched_jit *jit)
{
	return jit->replaced == UINT64_MAX && proc_is_running(jit->pid);
}

/* After Ctrl-C the command can end just before its children do, and they have yet to flush their dumps. */
static void wait_for_stragglers(struct jit_switches *stage)
{
	int left = WAIT_AT_END;

	vector_for_each(jit, &stage->jits)
		for (; jit->is_ours && (jit->outlives = still_runs(jit)) && !jit->was_named && left > 0;
		     left -= STEP)
			poll(NULL, 0, STEP);
}

struct error *jit_switches_release(void *state)
{
	struct jit_switches *stage = state;
	struct notes *notes = stage->base.context->notes;

	wait_for_stragglers(stage);
	attacher_collect(&stage->attacher, WAIT_AT_END, notes);
	attacher_end_jobs(&stage->attacher);
	vector_for_each(jit, &stage->jits)
		if (jit->outlives && (jit->compiler == JIT_HOTSPOT || jit->compiler == JIT_DOTNET))
			TRY(attacher_start(&stage->attacher,
					   (struct attach_request){ jit->compiler, jit->pid, .stops = true },
					   notes));
	attacher_collect(&stage->attacher, WAIT_FOR_ATTACH, notes);
	return NULL;
}

/* A process may also hold a JIT that sonde does not know, so the kind of file has to fit. */
static struct switched_jit *writer_of(const struct jit_switches *stage, const struct followed_source *source)
{
	const uint32_t *latest = map_get(&stage->latest, &source->pid);
	uint64_t time = max_u64(source->since, stage->segment_start);
	struct switched_jit *jit;

	for (uint32_t number = latest ? *latest : 0; number; number = jit->earlier) {
		jit = &stage->jits.items[number - 1];
		if (jit->began <= time && time < jit->replaced &&
		    (source->is_dump || cleanup_expects_map(jit->compiler)))
			return jit;
	}
	return NULL;
}

static void remove_files(struct jit_switches *stage, bool only_whole)
{
	size_t count;
	const struct followed_source *sources = jit_follower_sources(stage->follower, &count);

	for (size_t i = 0; i < count; i++) {
		struct switched_jit *writer = writer_of(stage, &sources[i]);

		if (writer)
			writer->has_names = true;
		if (writer && writer->is_ours && (sources[i].stored_whole || !only_whole))
			cleanup_remove(&stage->cleanup, &sources[i],
				       u32_vector_has(&stage->attacher.stopped, writer->pid));
	}
	vector_for_each(jit, &stage->jits)
		if (jit->is_ours && !still_runs(jit))
			cleanup_remove_leftovers(&stage->cleanup, jit->compiler, jit->inner_pid);
}

struct error *jit_switches_clean_up(void *state)
{
	struct jit_switches *stage = state;

	remove_files(stage, true);
	stage->segment_start = stage->base.context->stopped;
	return NULL;
}

static void explain(const struct jit_switches *stage, const struct switched_jit *jit)
{
	const struct jit_compiler_traits *traits = jit_compiler_traits(jit->compiler);
	const char *obstacle = stage->variables.of[jit->compiler].obstacle;
	struct notes *notes = stage->base.context->notes;

	if (jit->has_names && jit->compiler == JIT_DOTNET && jit->is_attached && !jit->was_named)
		notes_add(notes,
			  ".NET was asked for its names only once it ran, so precompiled code may have none; "
			  "start it with %s",
			  traits->for_names);
	if (jit->has_names || jit->is_users || stage->attacher.has_complained[jit->compiler])
		return;
	if (jit->compiler == JIT_HOTSPOT)
		notes_add(notes,
			  jit->is_ours ? "a JVM ended before the agent came, or has no /tmp that it can write"
				       : "the agent goes only into the JVMs of a command or of -p");
	else if (jit->is_ours && !jit->is_attached)
		notes_add(notes,
			  "%s gave no names for its code: it could not write them, or was built without perf "
			  "support",
			  traits->name);
	else if (obstacle)
		notes_add(notes, "%s gave no names for its code: %s", traits->name, obstacle);
	else
		notes_add(notes, "%s gave no names for its code; start it with %s", traits->name,
			  traits->for_names);
}

static void leave_running(struct jit_switches *stage, const struct switched_jit *jit)
{
	cleanup_remove_unseen(&stage->cleanup, jit->compiler, jit->pid);
	if (jit->has_names && !u32_vector_has(&stage->attacher.stopped, jit->pid))
		notes_add(stage->base.context->notes,
			  "%s runs on after the recording, and keeps naming its code in deleted files; "
			  "restart it to end that",
			  jit_compiler_traits(jit->compiler)->name);
}

/* HotSpot is on the list of the runtimes that were read. */
static struct error *list_seen(struct jit_switches *stage)
{
	struct record_outcome *outcome = stage->base.context->outcome;
	size_t counts[JIT_COMPILER_COUNT] = { 0 };
	struct buffer *out = &stage->seen;

	buffer_string(out, outcome->runtimes ?: "");
	vector_for_each(jit, &stage->jits)
		counts[jit->compiler] += jit->compiler != JIT_HOTSPOT;
	for (enum jit_compiler compiler = 0; compiler < JIT_COMPILER_COUNT; compiler++) {
		if (counts[compiler])
			buffer_printf(out, "%s%s", out->size ? ", " : "",
				      jit_compiler_traits(compiler)->name);
		if (counts[compiler] > 1)
			buffer_printf(out, " (%zu processes)", counts[compiler]);
	}
	TRY_ALLOC(!out->failed);
	if (out->size)
		outcome->runtimes = buffer_text(out);
	return NULL;
}

struct error *jit_switches_conclude(void *state)
{
	struct jit_switches *stage = state;

	if (stage->base.context->has_failed)
		return NULL;
	remove_files(stage, false);
	vector_for_each(jit, &stage->jits) {
		if (jit->outlives && still_runs(jit))
			leave_running(stage, jit);
		explain(stage, jit);
	}
	return list_seen(stage);
}
