/*
 * The first of the two stages of --heap. It preloads the library, and in each pass turns what the processes
 * have written to their rings into samples and marks. The samples then get managed frames and are unwound
 * like any other, on their way to ledger_stage.c.
 */
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "arch/frame_convention.h"
#include "base/clock.h"
#include "record/heap/events.h"
#include "record/heap/library.h"
#include "record/heap/marks.h"
#include "record/heap/servers.h"
#include "record/managed/lender.h"
#include "record/system/proc.h"

_Static_assert((int)HEAP_MAX_COPY == HEAP_COPY_SIZE, "readers tell --heap by the size of its copies");

enum {
	CHECK_NANOSECONDS = 1000000000, /* in case the record of an exit was lost */
	FLUSHED_SIZE = 256 << 10
};

struct heap_intake {
	struct stage base;
	struct heap_library library;
	struct heap_clients clients;
	struct heap_servers servers;
	const struct counter *event;
	void *managed; /* that stage, or NULL */
	heap_marks marks;
	uint64_t lost_bytes, lost_frees;
	bool restates_processes;
};

static const char *find_conflict(const struct stage_context *context)
{
	const struct sampling *sampling = &context->sampling;

	if (context->plan->window.memory)
		return "--window or --overwrite, which forget what was allocated earlier";
	if (context->plan->breakpoints && !context->plan->breakpoints->with_samples)
		return "--function, which records calls in place of samples";
	if (sampling->no_inherit)
		return "--no-inherit, since any thread can free a block";
	if (sampling->kernel_only || sampling->kernel_stacks_only)
		return "--all-kernel or --kernel-callchains";
	return NULL;
}

static struct error *prepare(void *state)
{
	struct heap_intake *stage = state;
	struct stage_context *context = stage->base.context;
	const char *conflict = context->sampling.heap ? find_conflict(context) : NULL;

	stage->clients.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	stage->base.is_unneeded = !context->sampling.heap || context->plan->scope.kind != SCOPE_COMMAND;
	if (stage->base.is_unneeded)
		return NULL;
	if (conflict)
		return error_with_cure(error_new(ERROR_USAGE, "--heap does not go with %s", conflict),
				       "leave out one of them");
	if (!frame_convention(arch_native()))
		return error_new(ERROR_UNAVAILABLE, "--heap works only on x86-64 and aarch64");
	TRY(heap_library_install(&stage->library, context->target.environment ?: environ));
	context->target.environment = stage->library.environment.items;
	stage->library.control->clock = context->sampling.clock;
	stage->library.control->fixed_interval = context->plan->heap_interval;
	return NULL;
}

static struct error *open_stage(void *state)
{
	struct heap_intake *stage = state;
	struct stage_context *context = stage->base.context;
	struct counter *event = heap_events_find(&context->counters);

	if (!event->is_unwound)
		return error_new(ERROR_UNAVAILABLE, "--heap needs a kernel that samples stack memory");
	event->attr.sample_stack_user = HEAP_MAX_COPY;
	stage->event = event;
	stage->managed = managed_lender(&stage->base);
	stage->servers = (struct heap_servers){ stage->library.control, &stage->clients };
	return NULL;
}

static void set_flag(uint32_t *flag, bool value)
{
	if (__atomic_load_n(flag, __ATOMIC_RELAXED) != value)
		__atomic_store_n(flag, value, __ATOMIC_RELEASE);
}

static struct error *toggle(void *state)
{
	struct heap_intake *stage = state;

	set_flag(&stage->library.control->is_paused, stage->base.context->counters.start_time);
	return NULL;
}

static struct error *arm(void *state)
{
	struct heap_intake *stage = state;

	TRY(heap_servers_start(&stage->servers));
	stage->base.context->wake_fds[WAKE_FOR_HEAP] = stage->servers.alarm_fd;
	return toggle(stage);
}

static struct error *flush(struct heap_intake *stage)
{
	CLEANUP(buffer_free) struct buffer chunks = { 0 };
	heap_marks *marks = &stage->marks;

	for (size_t done = 0; done < marks->count; done += HEAP_MARKS_IN_CHUNK)
		encode_chunk(&chunks, CHUNK_HEAP_MARKS, HEAP_VERSION, marks->items + done,
			     min_u64(marks->count - done, HEAP_MARKS_IN_CHUNK) * sizeof(*marks->items));
	marks->count = 0;
	TRY_ALLOC(!chunks.failed);
	stage->base.context->needs_round |= chunks.size || stage->base.out.size;
	/* A sample must find its block in the ledger. */
	TRY(stage_send(&stage->base, chunks.bytes, chunks.size));
	return stage_flush(&stage->base);
}

/* As in the kernel's samples, some room stays unfilled if the stack ends within the copy. */
static void encode_sample(struct heap_intake *stage, const struct heap_mark *mark,
			  const struct heap_allocation *allocation, const uint8_t *copy)
{
	struct buffer *out = &stage->base.out;
	uint64_t address = arch_within_call(arch_native(), allocation->caller.return_address), registers[64];
	uint64_t filled = heap_copy_size(allocation);
	uint64_t spare = allocation->is_whole || !filled ? sizeof(uint64_t) : 0;
	const uint64_t words[] = { stage->event->ids.items[0],
				   address,
				   (uint64_t)mark->tid << 32 | (uint32_t)mark->pid,
				   mark->time,
				   allocation->cpu,
				   mark->weight,
				   2 + allocation->chain_count,
				   PERF_CONTEXT_USER,
				   address };
	size_t count =
		heap_caller_registers(&allocation->caller, stage->event->attr.sample_regs_user, registers);
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	buffer_append(out, words, sizeof(words));
	buffer_append(out, copy + filled, allocation->chain_count * sizeof(uint64_t));
	encode_u64(out, PERF_SAMPLE_REGS_ABI_64);
	buffer_append(out, registers, count * sizeof(*registers));
	encode_u64(out, filled + spare);
	buffer_append(out, copy, filled);
	buffer_repeat(out, 0, (ptrdiff_t)spare);
	encode_u64(out, filled);
	encode_end(out, start);
}

/* Gives the thread's id, and passes on the frames that a walker has read for that allocation. */
static struct error *take_reading(struct heap_intake *stage, struct heap_client *client,
				  const struct heap_allocation *allocation, int32_t *tid)
{
	struct managed_reading *reading = NULL;

	*tid = allocation->tid;
	if (!client->has_own_ids && !client->instances.items[0])
		return NULL;
	pthread_mutex_lock(&stage->clients.lock);
	*tid = heap_client_tid(client, allocation->tid);
	if (client->readings.count && client->readings.items[0]->time <= allocation->message.time) {
		reading = client->readings.items[0];
		vector_drop_first(&client->readings, 1);
	}
	pthread_mutex_unlock(&stage->clients.lock);
	return reading ? managed_take_reading(stage->managed, reading) : NULL;
}

static struct error *take_message(struct heap_intake *stage, struct heap_client *client,
				  const struct heap_allocation *allocation, const uint8_t *copy)
{
	static const uint8_t kinds[] = { [HEAP_MESSAGE_MALLOC] = HEAP_MARK_MALLOC,
					 [HEAP_MESSAGE_MMAP] = HEAP_MARK_MMAP,
					 [HEAP_MESSAGE_FREE] = HEAP_MARK_FREE,
					 [HEAP_MESSAGE_DISOWN] = HEAP_MARK_DISOWN };
	const struct heap_message *message = &allocation->message;
	struct drain_totals *totals = &stage->base.context->outcome->totals;
	struct heap_mark mark = { message->time,
				  message->address,
				  message->size,
				  message->weight,
				  message->allocated,
				  client->pid,
				  .kind = kinds[message->kind] };

	if (message->kind == HEAP_MESSAGE_PADDING)
		return NULL;
	client->latest = max_u64(client->latest, mark.time);
	if (mark.kind == HEAP_MARK_MALLOC || mark.kind == HEAP_MARK_MMAP) {
		TRY(take_reading(stage, client, allocation, &mark.tid));
		encode_sample(stage, &mark, allocation, copy);
		totals->samples++;
		drain_totals_cover(totals, mark.time);
	}
	TRY_ALLOC(vector_push(&stage->marks, mark));
	return stage->base.out.size >= FLUSHED_SIZE ? flush(stage) : NULL;
}

static struct error *add_mark(struct heap_intake *stage, const struct heap_client *client,
			      enum heap_mark_kind kind, uint64_t time)
{
	TRY_ALLOC(vector_push(&stage->marks, (struct heap_mark){ max_u64(time, client->latest),
								 .pid = client->pid, .kind = kind }));
	return NULL;
}

/* A ring that the program has overwritten counts as a loss. */
static struct error *read_ring(struct heap_intake *stage, struct heap_client *client)
{
	struct heap_ring *ring = client->ring;
	struct heap_allocation allocation;
	const uint8_t *copy;

	set_flag(&ring->has_raised_alarm, false);

	uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);

	while (head - client->tail - 1 < HEAP_RING_SIZE &&
	       (copy = heap_client_message(client, client->tail, &allocation))) {
		TRY(take_message(stage, client, &allocation, copy));
		client->tail += allocation.message.length;
	}
	__atomic_store_n(&ring->tail, head, __ATOMIC_SEQ_CST);

	uint64_t lost_frees = __atomic_load_n(&ring->lost_frees, __ATOMIC_SEQ_CST);
	uint64_t lost_bytes = __atomic_load_n(&ring->lost_bytes, __ATOMIC_RELAXED);
	uint64_t new_losses = lost_frees - client->lost_frees + (client->tail != head);

	stage->lost_frees += new_losses;
	stage->lost_bytes += lost_bytes - client->lost_bytes;
	client->lost_frees = lost_frees;
	client->lost_bytes = lost_bytes;
	client->tail = head;
	return new_losses ? add_mark(stage, client, HEAP_MARK_LOSS, 0) : NULL;
}

/* Returns when the process has left its ring, and how; or 0. A later ring of its id shows that too. */
static uint64_t find_end(struct heap_intake *stage, size_t index, enum heap_mark_kind *kind)
{
	const struct stage_context *context = stage->base.context;
	struct heap_client *client = stage->clients.list.items[index];
	const struct tracked_task *task = processes_find(&context->processes, client->pid);
	const struct tracked_task known = task ? *task : (struct tracked_task){ 0 };
	bool has_exited = known.exited > client->connected;
	struct proc_status status;

	*kind = HEAP_MARK_EXIT;
	if (known.forked > client->connected)
		return has_exited ? min_u64(known.exited, known.forked) : known.forked;
	*kind = HEAP_MARK_EXEC;
	if (client->replaced || known.last_exec > client->connected)
		return min_u64(client->replaced ?: UINT64_MAX,
			       known.last_exec > client->connected ? known.last_exec : UINT64_MAX);
	*kind = HEAP_MARK_EXIT;
	if (!has_exited && context->pass_started < client->next_check)
		return 0;
	client->next_check = context->pass_started + CHECK_NANOSECONDS;
	if (proc_read_status(client->pid, &status) && !status.process_ended) {
		client->outlives_main_thread |= has_exited && status.ended;
		return 0;
	}
	/* The record of an exec may be yet to come. */
	if (!has_exited && !client->has_vanished) {
		client->has_vanished = true;
		client->next_check = 0;
		return 0;
	}
	return has_exited && !client->outlives_main_thread ? known.exited : context->pass_started;
}

static void state_process(struct heap_intake *stage, const struct heap_client *client)
{
	encode_chunk(&stage->base.out, CHUNK_HEAP_PROCESS, HEAP_VERSION, &client->process,
		     sizeof(client->process));
}

static struct error *accept_clients(struct heap_intake *stage)
{
	for (struct heap_client *client;;) {
		TRY(heap_clients_accept(&stage->clients, stage->library.socket, &client));
		if (!client)
			return NULL;
		/* Its times would not agree with those of its mappings. */
		if (client->connected < stage->base.context->started ||
		    client->connected > clock_now(stage->base.context->sampling.clock)) {
			heap_clients_remove(&stage->clients, stage->clients.list.count - 1);
			__atomic_fetch_add(&stage->library.control->lost_processes, 1, __ATOMIC_RELAXED);
			continue;
		}
		vector_for_each(earlier, &stage->clients.list)
			if (*earlier != client && (*earlier)->pid == client->pid)
				(*earlier)->replaced = (*earlier)->replaced ?: client->process.since;
		client->next_check = stage->base.context->pass_started + CHECK_NANOSECONDS;
		state_process(stage, client);
	}
}

static struct error *read_rings(struct heap_intake *stage)
{
	eventfd_read(stage->servers.alarm_fd, &(eventfd_t){ 0 });
	vector_for_each(client, &stage->clients.list)
		if (stage->restates_processes)
			state_process(stage, *client);
	stage->restates_processes = false;
	TRY(accept_clients(stage));
	for (size_t i = 0; i < stage->clients.list.count;) {
		struct heap_client *client = stage->clients.list.items[i];
		enum heap_mark_kind kind;
		uint64_t end = find_end(stage, i, &kind);

		TRY(read_ring(stage, client));
		TRY(end ? add_mark(stage, client, kind, end) : NULL);
		if (end)
			heap_clients_remove(&stage->clients, i);
		else
			i++;
	}
	set_flag(&stage->library.control->is_stalled, false);
	return flush(stage);
}

/* A process keeps its runtimes while it has its ring, so that the readings of its last messages are found. */
static struct error *offer_walks(struct heap_intake *stage, struct heap_client *client)
{
	struct stage_context *context = stage->base.context;
	struct instances instances = { 0 };

	TRY(stage->managed ? managed_lend_runtimes(stage->managed, client->pid, &instances) : NULL);
	if (instances.items[0]) {
		pthread_mutex_lock(&stage->clients.lock);
		instances_release(&client->instances);
		client->instances = instances;
		pthread_mutex_unlock(&stage->clients.lock);
		TRY(heap_servers_add_walkers(&stage->servers, stage->event, context->counters.cpus));
		set_flag(&client->ring->has_frames, true);
	}
	__atomic_store_n(&client->ring->settled, context->pass_started, __ATOMIC_RELEASE);
	return NULL;
}

static struct error *forward_pass(struct heap_intake *stage, bool ends_round)
{
	TRY(toggle(stage));
	TRY(read_rings(stage));
	TRY(stage_end_pass(&stage->base, ends_round));
	vector_for_each(client, &stage->clients.list)
		TRY(offer_walks(stage, *client));
	return NULL;
}

static struct error *end_pass(void *state)
{
	return forward_pass(state, false);
}

static struct error *end_round(void *state)
{
	return forward_pass(state, true);
}

static void warn(struct heap_intake *stage, struct buffer *text)
{
	notes_add(&stage->base.context->warnings, "%s", buffer_text(text));
	encode_chunk(&stage->base.out, CHUNK_RUNTIME_NOTE, WARNING_VERSION, buffer_text(text),
		     text->size + 1);
	buffer_free(text);
}

static void warn_of_losses(struct heap_intake *stage)
{
	uint32_t processes = __atomic_load_n(&stage->library.control->lost_processes, __ATOMIC_RELAXED);
	struct buffer text = { 0 };

	if (stage->lost_bytes) {
		buffer_printf(&text,
			      "the allocations of about %" PRIu64 " bytes were lost while the recorder stood "
			      "still, so all heap events are too low; keep it running, and write to a faster "
			      "disk or reader",
			      stage->lost_bytes);
		warn(stage, &text);
	}
	if (stage->lost_frees) {
		buffer_printf(&text,
			      "%" PRIu64
			      " frees were lost, so the blocks that their processes had at the time "
			      "are left out of heap-live and of a later peak; record again, and do not stop "
			      "the recorder",
			      stage->lost_frees);
		warn(stage, &text);
	}
	if (processes) {
		buffer_printf(&text,
			      "the allocations of %u process%s missing; each needs two free descriptors, 5 "
			      "MB under `ulimit -f` and -v, the right to open a Unix socket, and sonde's "
			      "time namespace",
			      processes, processes == 1 ? " are" : "es are");
		warn(stage, &text);
	}
}

static struct error *stop(void *state)
{
	struct heap_intake *stage = state;

	set_flag(&stage->library.control->is_over, true);
	stage->base.context->wake_fds[WAKE_FOR_HEAP] = -1;
	heap_servers_stop(&stage->servers);
	if (stage->base.context->has_failed)
		return NULL;
	for (size_t i = 0; i < stage->clients.list.count; i++) {
		enum heap_mark_kind kind;
		uint64_t end = find_end(stage, i, &kind);

		TRY(add_mark(stage, stage->clients.list.items[i], kind, end ?: stage->base.context->stopped));
	}
	warn_of_losses(stage);
	return flush(stage);
}

static struct error *restart(void *state)
{
	((struct heap_intake *)state)->restates_processes = true;
	return NULL;
}

/* This cannot wait for destroy(), since sonde ends by the signal that ended its command. */
static struct error *conclude(void *state)
{
	struct heap_intake *stage = state;
	const struct stage_context *context = stage->base.context;
	struct proc_status status;
	bool has_survivors = false;

	vector_for_each(task, &context->processes.tasks.values)
		has_survivors |= (*task)->exited <= (*task)->forked &&
				 proc_read_status((*task)->tid, &status) && !status.ended;
	heap_library_remove(&stage->library, has_survivors);
	return NULL;
}

static void destroy(void *state)
{
	struct heap_intake *stage = state;

	heap_servers_stop(&stage->servers);
	while (stage->clients.list.count)
		heap_clients_remove(&stage->clients, stage->clients.list.count - 1);
	vector_free(&stage->clients.list);
	vector_free(&stage->marks);
	heap_library_remove(&stage->library, false);
}

const struct stage_ops heap_intake_stage = {
	sizeof(struct heap_intake),
	.prepare = prepare,
	.open = open_stage,
	.arm = arm,
	.end_pass = end_pass,
	.end_round = end_round,
	.forwards_passes = true,
	.toggle = toggle,
	.stop = stop,
	.conclude = conclude,
	.restart = restart,
	.destroy = destroy,
};
