#include "record/jit/follower.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "format/jit_mapping.h"
#include "record/jit/poller.h"

/* In nanoseconds. */
enum {
	ROUND_MAX = 250000000,
	FLUSH_INTERVAL = 4000000
};

/* What the records have shown of the latest process with a pid. */
struct followed_process {
	int32_t parent;
	uint64_t born;
	uint64_t jit_since; /* when its address space got memory for generated code, or 0 */
	bool is_polled;
};

struct jit_follower {
	struct record_sink next;
	size_t time_from_end; /* in a record that is no sample */
	MAP(struct followed_process) processes;
	jit_event_list observed, chosen;
	struct interner paths;
	struct buffer records;
	struct jit_poller poller;
	pthread_t thread;
	bool has_thread;
	bool owes_round;
	size_t handed_out;
	uint64_t round_start, last_flush;
};

struct error *jit_follower_create(const struct perf_event_attr *attr, int32_t command, uint64_t started,
				  struct record_sink next, struct jit_follower **follower)
{
	const uint64_t last_fields = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	struct jit_follower *made = calloc(1, sizeof(*made));

	*follower = made;
	TRY_ALLOC(made);
	made->next = next;
	made->time_from_end = sizeof(uint64_t) * __builtin_popcountll(attr->sample_type & last_fields);
	jit_queue_start(&made->poller.queue, attr->clockid);
	jit_chunk_encode(&made->records, CHUNK_JIT_FOLLOWED, NULL, 0, NULL, 0);

	struct followed_process *process = map_put(&made->processes, &command);

	TRY_ALLOC(process);
	process->born = started;
	return NULL;
}

/* Records that are made up for running processes may have a time of 0, which here means never. */
static struct error *note(struct jit_follower *follower, const struct record *record, struct jit_event event)
{
	event.time = max_u64(load_u64(record->bytes + record->size - follower->time_from_end, false), 1);
	TRY_ALLOC(vector_push(&follower->observed, event));
	return NULL;
}

static struct error *observe_mapping(struct jit_follower *follower, const struct record *record,
				     const struct mmap_record *mmap)
{
	size_t marker_length = jit_marker_path_length(mmap->path);
	struct jit_event event = { marker_length ? JIT_EVENT_MARKER : JIT_EVENT_JIT_MEMORY, mmap->pid };

	if (!marker_length)
		return mmap->executable && jit_mapping_may_hold_code(mmap) ? note(follower, record, event)
									   : NULL;
	event.marker =
		(struct file_mapping){ .key = { mmap->major, mmap->minor, mmap->inode },
				       .start = mmap->address,
				       .size = mmap->length,
				       .path = interner_text(&follower->paths, mmap->path, marker_length) };
	TRY_ALLOC(event.marker.path);
	return note(follower, record, event);
}

static struct error *observe(struct jit_follower *follower, const struct record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;

	if (record->type == PERF_RECORD_MMAP2 && record_mode(record) == PERF_RECORD_MISC_USER &&
	    record_read_mmap(record, &mmap))
		return observe_mapping(follower, record, &mmap);
	if (record->type == PERF_RECORD_COMM && record_read_comm(record, &comm) && comm.exec)
		return note(follower, record, (struct jit_event){ JIT_EVENT_EXEC, comm.pid });

	bool is_fork = record->type == PERF_RECORD_FORK && !(record->misc & PERF_RECORD_MISC_FORK_EXEC);

	if ((is_fork || record->type == PERF_RECORD_EXIT) && record_read_task(record, &task) &&
	    task.pid == task.tid)
		return note(follower, record,
			    (struct jit_event){ is_fork ? JIT_EVENT_FORK : JIT_EVENT_EXIT, task.pid,
						task.parent_pid });
	return NULL;
}

static struct error *tell(struct jit_follower *follower, struct jit_event event,
			  const struct followed_process *process)
{
	event.born = process->born;
	event.parent = process->parent;
	TRY_ALLOC(vector_push(&follower->chosen, event));
	return NULL;
}

static void begin(struct jit_follower *follower, const struct jit_event *event,
		  struct followed_process *process)
{
	struct jit_process_chunk chunk = { event->time, event->pid, 0, JIT_PROCESS_BEGUN };

	jit_chunk_encode(&follower->records, CHUNK_JIT_PROCESS, &chunk, sizeof(chunk), NULL, 0);
	process->jit_since = event->time;
	process->is_polled = true;
}

/* Another CPU's ring buffer can bring an earlier record in a later pass, hence the looks at `jit_since`. */
static struct error *choose(struct jit_follower *follower, const struct jit_event *event)
{
	const struct followed_process *parent = map_get(&follower->processes, &event->parent);
	bool inherits_jit = parent && parent->jit_since && parent->jit_since <= event->time;
	struct followed_process *process = map_put(&follower->processes, &event->pid);

	TRY_ALLOC(process);
	if (event->kind == JIT_EVENT_MARKER || event->kind == JIT_EVENT_JIT_MEMORY) {
		if (process->jit_since && event->kind == JIT_EVENT_JIT_MEMORY)
			return NULL;
		if (!process->jit_since)
			begin(follower, event, process);
		return tell(follower, *event, process);
	}
	if (event->kind == JIT_EVENT_FORK) {
		process->parent = event->parent;
		process->born = event->time;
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
	return process->is_polled ? tell(follower, *event, process) : NULL;
}

/* The recording goes on without it, and a reader then looks on disk. */
static void start_thread(struct jit_follower *follower)
{
	/* Signals are the drain's business. */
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

static struct error *take(void *context, const void *records, size_t size)
{
	struct jit_follower *follower = context;

	TRY(sink_flush(&follower->next, &follower->records));
	for (struct record record = { 0 }; records_next(records, size, &record);)
		if (record.type != PERF_RECORD_SAMPLE)
			TRY(observe(follower, &record));
	return sink_take(&follower->next, records, size);
}

/* A sink that goes by passes unwinds this one's samples after the next, and needs their code by then. */
static void flush_for_unwinder(struct jit_follower *follower)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (!follower->next.end_pass || now - follower->last_flush < FLUSH_INTERVAL)
		return;
	follower->last_flush = now;
	jit_poller_flush(&follower->poller);
}

/* Acts on what was observed, and passes on the chunks that are ready. Never waits. */
static struct error *exchange(struct jit_follower *follower)
{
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
		jit_queue_take(&follower->poller.queue, false, &follower->records);
		flush_for_unwinder(follower);
	}
	follower->owes_round |= follower->records.size > 0;
	return sink_flush(&follower->next, &follower->records);
}

static struct error *end_round(void *context)
{
	struct jit_follower *follower = context;

	TRY(exchange(follower));
	follower->owes_round = false;
	follower->round_start = clock_now(CLOCK_MONOTONIC);
	return sink_end_round(&follower->next);
}

/* Chunks are safe from a kill only once their round has ended, and idle ring buffers end none. */
static struct error *end_pass(void *context)
{
	struct jit_follower *follower = context;

	TRY(exchange(follower));
	if (follower->owes_round && clock_now(CLOCK_MONOTONIC) - follower->round_start >= ROUND_MAX)
		return end_round(follower);
	return sink_end_pass(&follower->next);
}

struct record_sink jit_follower_sink(struct jit_follower *follower)
{
	return (struct record_sink){ take, end_round, follower, end_pass };
}

bool jit_follower_next_opened(struct jit_follower *follower, struct followed_source *source)
{
	bool exists = jit_queue_get_source(&follower->poller.queue, follower->handed_out, source);

	follower->handed_out += exists;
	return exists;
}

/* Unless it `stores`, or once that has failed, what the poller still has to say is dropped. */
static struct error *end_thread(struct jit_follower *follower, bool stores)
{
	struct error *error = NULL;

	if (!follower->has_thread)
		return NULL;
	jit_poller_stop(&follower->poller);
	while (jit_queue_take(&follower->poller.queue, true, &follower->records)) {
		if (stores && !error)
			error = sink_flush(&follower->next, &follower->records);
		follower->records.size = 0;
	}
	pthread_join(follower->thread, NULL);
	follower->has_thread = false;
	return error;
}

struct error *jit_follower_finish(struct jit_follower *follower, struct notes *notes)
{
	const struct notes *own = &follower->poller.queue.notes;
	struct error *error = end_thread(follower, true);

	notes_copy(notes, own);
	return error;
}

const struct followed_source *jit_follower_sources(const struct jit_follower *follower, size_t *count)
{
	*count = follower->poller.queue.sources.count;
	return follower->poller.queue.sources.items;
}

void jit_follower_destroy(struct jit_follower *follower)
{
	if (!follower)
		return;
	error_destroy(end_thread(follower, false));
	jit_poller_free(&follower->poller);
	map_free(&follower->processes);
	vector_free(&follower->observed);
	vector_free(&follower->chosen);
	interner_free(&follower->paths);
	buffer_free(&follower->records);
	free(follower);
}
