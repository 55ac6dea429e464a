#include "record/jit/follower.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "format/jit_mapping.h"
#include "record/jit/poller.h"
#include "record/stages/stage.h"

enum {
	FLUSH_NANOSECONDS = 4000000,
	/* The code of one file may take this part of a window's memory, or else this much. */
	DIGEST_SHARE_DIVISOR = 8,
	MIN_DIGEST_SIZE = 16 << 20
};

/* A process that has had memory for generated code. */
struct followed_process {
	uint64_t jit_since; /* when its current address space got that memory, or 0 */
	bool is_polled;
};

static const struct task_data_type process_type = { sizeof(struct followed_process) };

struct jit_follower {
	struct stage base;
	jit_event_list observed, chosen;
	struct interner paths;
	struct jit_poller poller;
	pthread_t thread;
	bool has_thread;
	uint64_t last_flush;
	jit_digests digests; /* of a flight recorder; they outlast the segment */
};

static struct error *start(void *state)
{
	struct jit_follower *follower = state;

	jit_queue_start(&follower->poller.queue, follower->base.context->sampling.clock);
	follower->digests.max_size =
		max_u64(follower->base.context->plan->window.memory / DIGEST_SHARE_DIVISOR, MIN_DIGEST_SIZE);
	follower->poller.queue.digests = follower->base.context->window ? &follower->digests : NULL;
	jit_chunk_encode(&follower->base.out, CHUNK_JIT_FOLLOWED, NULL, 0, NULL, 0);
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct jit_follower *follower = state;
	const struct mmap_record *mmap = &sideband->mmap;
	bool is_mapping =
		sideband->kind == SIDEBAND_MMAP && record_mode(sideband->record) == PERF_RECORD_MISC_USER;
	size_t marker_length = is_mapping ? jit_marker_path_length(mmap->path) : 0;
	/* Synthesized records have the time 0, which here means never. */
	struct jit_event event = { JIT_EVENT_MARKER, sideband->pid, sideband->parent_pid,
				   max_u64(sideband->time, 1) };

	if (marker_length) {
		event.marker = (struct file_mapping){ .key = { mmap->major, mmap->minor, mmap->inode },
						      .start = mmap->address,
						      .size = mmap->length };
		TRY_ALLOC(event.marker.path = interner_text(&follower->paths, mmap->path, marker_length));
	} else if (is_mapping && mmap->executable && jit_mapping_may_hold_code(mmap)) {
		event.kind = JIT_EVENT_JIT_MEMORY;
	} else if (sideband->kind == SIDEBAND_FORK && !sideband->is_synthesized) {
		event.kind = JIT_EVENT_FORK;
	} else if (sideband->kind == SIDEBAND_EXEC || sideband->kind == SIDEBAND_EXIT) {
		event.kind = sideband->kind == SIDEBAND_EXEC ? JIT_EVENT_EXEC : JIT_EVENT_EXIT;
	} else {
		return NULL;
	}
	TRY_ALLOC(vector_push(&follower->observed, event));
	return NULL;
}

/* Adds the birth of the process to an event for the poller. The model may know a later one with that pid. */
static struct error *tell(struct jit_follower *follower, struct jit_event event)
{
	const struct stage_context *context = follower->base.context;
	const struct tracked_task *task = processes_find(&context->processes, event.pid);
	bool was_forked = task->forked && task->forked <= event.time;

	event.born = was_forked ? task->forked : event.pid == context->target.pid ? context->started : 0;
	event.parent = was_forked ? task->parent_pid : 0;
	TRY_ALLOC(vector_push(&follower->chosen, event));
	return NULL;
}

static void begin(struct jit_follower *follower, const struct jit_event *event,
		  struct followed_process *process)
{
	struct jit_process_chunk chunk = { event->time, event->pid, 0, JIT_PROCESS_BEGUN };

	jit_chunk_encode(&follower->base.out, CHUNK_JIT_PROCESS, &chunk, sizeof(chunk), NULL, 0);
	process->jit_since = event->time;
	process->is_polled = true;
}

/* Another CPU's ring buffer can bring an earlier record in a later pass, hence the checks of `jit_since`. */
static struct error *choose(struct jit_follower *follower, const struct jit_event *event)
{
	struct processes *processes = &follower->base.context->processes;
	const struct followed_process *parent =
		event->kind == JIT_EVENT_FORK ? task_data_get(processes, event->parent, &process_type) : NULL;
	bool inherits_jit = parent && parent->jit_since && parent->jit_since <= event->time;
	bool maps_jit = event->kind == JIT_EVENT_MARKER || event->kind == JIT_EVENT_JIT_MEMORY;

	if (!maps_jit && !inherits_jit && !task_data_get(processes, event->pid, &process_type))
		return NULL;

	struct followed_process *process = task_data_put(processes, event->pid, &process_type);

	TRY_ALLOC(process);
	if (maps_jit) {
		if (process->jit_since && event->kind == JIT_EVENT_JIT_MEMORY)
			return NULL;
		if (!process->jit_since)
			begin(follower, event, process);
		return tell(follower, *event);
	}
	if (process->jit_since > event->time)
		return NULL;
	if (event->kind != JIT_EVENT_EXIT)
		process->jit_since = 0;
	if (event->kind == JIT_EVENT_FORK) {
		process->is_polled = false;
		if (inherits_jit)
			begin(follower, event, process);
	}
	return process->is_polled ? tell(follower, *event) : NULL;
}

/* If the thread cannot start, the recording goes on, and a reader looks for the files on disk. */
static void start_thread(struct jit_follower *follower)
{
	/* Only the draining thread takes signals. */
	int errnum = thread_start_signals_blocked(&follower->thread, jit_poller_run, &follower->poller);

	follower->has_thread = !errnum;
	if (!errnum)
		return;
	notes_add_error(&follower->poller.queue.notes,
			error_with_cure(error_system(errnum, "cannot start the thread that stores JIT code"),
					"raise `ulimit -u`, or keep the jitdumps and perf maps"));
	jit_queue_close(&follower->poller.queue);
}

static int compare_events(const void *left, const void *right)
{
	const struct jit_event *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->kind, b->kind);
}

/* The unwinder takes the samples of this pass after the next pass, and needs their code by then. */
static void flush_for_unwinder(struct jit_follower *follower)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (!follower->base.context->outcome->unwinds || now - follower->last_flush < FLUSH_NANOSECONDS)
		return;
	follower->last_flush = now;
	jit_poller_flush(&follower->poller);
}

/* Acts on what was observed, and passes on the chunks that are ready. Never waits. */
static struct error *end_pass(void *state)
{
	struct jit_follower *follower = state;

	vector_sort(&follower->observed, compare_events);
	vector_for_each(event, &follower->observed)
		TRY(choose(follower, event));
	follower->observed.count = 0;
	if (follower->chosen.count) {
		TRY(jit_poller_post(&follower->poller, &follower->chosen));
		if (!follower->has_thread && !follower->poller.queue.closed)
			start_thread(follower);
	}
	if (follower->has_thread) {
		jit_queue_take(&follower->poller.queue, false, &follower->base.out);
		flush_for_unwinder(follower);
	}
	follower->base.context->needs_round |= follower->base.out.size > 0;
	return NULL;
}

/* Unless `stores` is set, or once storing has failed, the poller's remaining chunks are dropped. */
static struct error *end_thread(struct jit_follower *follower, bool stores)
{
	struct error *error = NULL;

	if (!follower->has_thread)
		return NULL;
	jit_poller_stop(&follower->poller);
	while (jit_queue_take(&follower->poller.queue, true, &follower->base.out)) {
		if (stores && !error)
			error = stage_flush(&follower->base);
		follower->base.out.size = 0;
	}
	pthread_join(follower->thread, NULL);
	follower->has_thread = false;
	return error;
}

/* Stores the rest of every source, some of which runtimes write only as they exit. */
static struct error *finish(void *state)
{
	struct jit_follower *follower = state;
	struct stage_context *context = follower->base.context;

	if (context->has_failed)
		return NULL;

	struct error *error = end_thread(follower, true);

	notes_copy(context->notes, &follower->poller.queue.notes);
	return error;
}

const struct followed_source *jit_follower_sources(const struct jit_follower *follower, size_t *count)
{
	*count = follower->poller.queue.sources.count;
	return follower->poller.queue.sources.items;
}

static void destroy(void *state)
{
	struct jit_follower *follower = state;

	error_destroy(end_thread(follower, false));
	jit_poller_free(&follower->poller);
	task_data_clear(&follower->base.context->processes, &process_type);
	vector_free(&follower->observed);
	vector_free(&follower->chosen);
	interner_free(&follower->paths);
	jit_digests_free(&follower->digests);
}

static struct error *restart(void *state)
{
	struct jit_follower *follower = state;
	jit_digests digests = follower->digests;

	follower->digests = (jit_digests){ 0 };

	struct error *error = stage_reset(follower);

	follower->digests = digests;
	jit_digests_end_segment(&follower->digests);
	return error;
}

const struct stage_ops jit_stage = {
	sizeof(struct jit_follower), .start = start,   .observe = observe,
	.end_pass = end_pass,	     .finish = finish, .restart = restart,
	.destroy = destroy,
};
