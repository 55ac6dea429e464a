/*
 * The first of the two stages of --heap. It preloads the library, and in each pass turns what the processes
 * have written to their rings into samples and marks. The samples then get managed frames and are unwound
 * like any other, on their way to ledger_stage.c.
 */
#include <sys/eventfd.h>
#include <unistd.h>

#include "arch/frame_convention.h"
#include "base/clock.h"
#include "record/heap/events.h"
#include "record/heap/intake.h"
#include "record/managed/lender.h"
#include "record/system/proc.h"

_Static_assert((int)HEAP_MAX_COPY == HEAP_COPY_SIZE, "readers tell --heap by the size of its copies");

enum {
	CHECK_NANOSECONDS = 1000000000 /* in case the record of an exit was lost */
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

static struct error *toggle(void *state)
{
	struct heap_intake *stage = state;

	heap_flag_set(&stage->library.control->is_paused, stage->base.context->counters.start_time);
	return NULL;
}

static struct error *arm(void *state)
{
	struct heap_intake *stage = state;

	TRY(heap_servers_start(&stage->servers));
	stage->base.context->wake_fds[WAKE_FOR_HEAP] = stage->servers.alarm_fd;
	return toggle(stage);
}

/* Returns when the process has left its ring, and how; or 0. A later ring of its id shows that too. */
static uint64_t find_end(struct heap_intake *stage, struct heap_client *client, enum heap_mark_kind *kind)
{
	const struct stage_context *context = stage->base.context;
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
		uint64_t end = find_end(stage, client, &kind);

		TRY(heap_intake_read(stage, client));
		TRY(end ? heap_intake_mark(stage, client, kind, end) : NULL);
		if (end)
			heap_clients_remove(&stage->clients, i);
		else
			i++;
	}
	heap_flag_set(&stage->library.control->is_stalled, false);
	return heap_intake_flush(stage);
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
		heap_flag_set(&client->ring->has_frames, true);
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

static struct error *stop(void *state)
{
	struct heap_intake *stage = state;

	heap_flag_set(&stage->library.control->is_over, true);
	stage->base.context->wake_fds[WAKE_FOR_HEAP] = -1;
	heap_servers_stop(&stage->servers);
	if (stage->base.context->has_failed)
		return NULL;
	for (size_t i = 0; i < stage->clients.list.count; i++) {
		enum heap_mark_kind kind;
		uint64_t end = find_end(stage, stage->clients.list.items[i], &kind);

		TRY(heap_intake_mark(stage, stage->clients.list.items[i], kind,
				     end ?: stage->base.context->stopped));
	}
	heap_intake_warn(stage);
	return heap_intake_flush(stage);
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
