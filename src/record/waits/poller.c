#include "record/waits/poller.h"

#include <errno.h>

#include "base/clock.h"
#include "record/system/proc.h"

enum {
	MEAN_INTERVAL = 1000000,
	MAX_REST = 6000000, /* that is added until there is credit again */
	MAX_POLL_NANOSECONDS = 1000000, /* the ring buffers wait meanwhile */
	/* The share of one CPU that polling may take. Unwinding the stacks takes about as much again. */
	PERCENT_FOR_A_CPU = 1,
	MIN_PERCENT = 2,
	MAX_PERCENT = 20,
	MAX_CREDIT = 20000000,
	CREDIT_FOR_A_THREAD = 200000, /* for the first visit of one that was there already */
	/* A new thread brings the time for one visit, so that a large pool is read as it starts. */
	CREDIT_FOR_A_BIRTH = 30000,
	MAX_CREDIT_OF_BIRTHS = 10 * MAX_CREDIT,
	/* Switch records slow the target too, so a poll also pays for those before it, up to a limit. */
	COST_OF_A_SWITCH = 1000,
	MAX_CHARGED_SWITCHES = 50,
	RUN_DELAY_INTERVAL = 8000000 /* for each thread, while credit is short */
};

struct polled_thread {
	uint64_t switched; /* the time of its latest mark */
	uint64_t delay_read;
	int32_t pid;
	uint16_t cpu;
	uint8_t state; /* the kind of that mark */
	bool is_queued;
	bool needs_stack, needs_delay;
};

static const struct task_data_type polled_type = { sizeof(struct polled_thread) };

static struct error *enqueue(struct poller *poller, int32_t tid, struct polled_thread *thread)
{
	if (thread->is_queued || !(thread->needs_stack || thread->needs_delay))
		return NULL;
	TRY_ALLOC(vector_push(&poller->queue, tid));
	thread->is_queued = true;
	return NULL;
}

struct error *poller_observe(struct poller *poller, const struct mark *mark)
{
	struct polled_thread *thread = task_data_put(&poller->context->processes, mark->tid, &polled_type);

	TRY_ALLOC(thread);
	poller->switches++;
	if (mark->kind == MARK_BIRTH && poller->credit < MAX_CREDIT_OF_BIRTHS)
		poller->credit += CREDIT_FOR_A_BIRTH;
	thread->needs_delay |= mark->kind == MARK_BLOCKS;
	if (mark->time >= thread->switched) {
		thread->needs_delay |= mark->kind == MARK_RUNS && thread->state != MARK_PREEMPTED;
		thread->needs_delay &= mark->kind != MARK_EXIT;
		thread->needs_stack = mark->kind == MARK_BLOCKS;
		thread->switched = mark->time;
		thread->pid = mark->pid;
		thread->cpu = mark->cpu;
		thread->state = mark->kind;
	}
	return enqueue(poller, mark->tid, thread);
}

static struct error *add_threads_of_scope(struct poller *poller)
{
	struct stage_context *context = poller->context;
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	struct proc_status status;

	TRY(scope_attaches(&context->plan->scope) ? scope_list_threads(&context->plan->scope, &tids) : NULL);
	vector_for_each(tid, &tids) {
		const struct tracked_task *task = processes_find(&context->processes, (int32_t)*tid);
		int32_t pid = task && task->pid			? task->pid
			      : proc_read_status(*tid, &status) ? (int32_t)status.pid
								: 0;
		struct polled_thread *thread =
			task_data_put(&context->processes, (int32_t)*tid, &polled_type);

		TRY_ALLOC(thread);
		thread->pid = thread->pid ?: pid;
	}
	return NULL;
}

struct error *poller_visit_all(struct poller *poller, uint64_t time)
{
	const struct processes *processes = &poller->context->processes;

	TRY(time ? add_threads_of_scope(poller) : NULL);
	vector_for_each(task, &processes->tasks.values) {
		int32_t tid = (*task)->tid;
		struct polled_thread *thread = task_data_get(processes, tid, &polled_type);

		if (!thread || !thread->pid || thread->state == MARK_EXIT)
			continue;
		if (!poller->last_poll)
			poller->credit += CREDIT_FOR_A_THREAD;
		thread->state = MARK_PRESENT;
		thread->needs_stack = thread->needs_delay = true;
		TRY(enqueue(poller, tid, thread));
		TRY_ALLOC(!time || vector_push(&poller->marks, (struct mark){ time, thread->pid, tid,
									      .kind = MARK_PRESENT }));
	}
	return NULL;
}

struct error *poller_revisit(struct poller *poller, const u32_vector *pids)
{
	const struct processes *processes = &poller->context->processes;

	if (!pids->count)
		return NULL;
	vector_for_each(task, &processes->tasks.values) {
		struct polled_thread *thread = task_data_get(processes, (*task)->tid, &polled_type);

		if (!thread || (thread->state != MARK_BLOCKS && thread->state != MARK_PRESENT) ||
		    !u32_vector_has(pids, thread->pid))
			continue;
		thread->needs_stack = true;
		TRY(enqueue(poller, (*task)->tid, thread));
	}
	return NULL;
}

static uint64_t now(const struct poller *poller)
{
	return clock_now(poller->context->sampling.clock);
}

/* The raw data's `start` says until when the thread must not have run. The rest of the sample comes first. */
static void catch_thread(struct poller *poller, const struct blocked_thread *blocked)
{
	const struct counter *timer = poller->context->counters.events.items;
	struct buffer *out = poller->samples;
	size_t start = out->size;
	struct wait_object object;
	struct sample sample;

	wait_object_find(&poller->objects, &poller->context->processes, blocked, &object);
	blocked_thread_encode(out, &timer->attr, timer->ids.items[0], blocked,
			      &(struct wall_sample){ .address = object.address,
						     .state = THREAD_BLOCKED,
						     .wait_kind = object.kind,
						     .flags = object.is_exclusive ? STRETCH_EXCLUSIVE : 0,
						     .object = object.name });
	if (out->failed || out->size == start)
		return;

	struct record record = record_at((const uint8_t *)out->bytes + start, false);

	if (sample_decode(&record, poller->context->metadata.events.items[0], &sample))
		wall_sample_set_start(&sample, now(poller));
	poller->context->outcome->totals.samples++;
}

/* No record tells the state of a thread that has not switched, nor an exit that fell into a loss. */
static struct error *read_stack(struct poller *poller, int32_t tid, const struct polled_thread *thread)
{
	struct blocked_thread blocked = { thread->pid, tid, now(poller), thread->cpu };
	int failure = blocked_thread_read(&blocked);

	poller->denied += failure == -EPERM || failure == -EACCES;
	if (!failure)
		catch_thread(poller, &blocked);
	if (!failure || thread->state != MARK_PRESENT)
		return NULL;

	char state = thread_state_letter(thread->pid, tid);

	TRY_ALLOC(vector_push(&poller->marks, (struct mark){ now(poller), thread->pid, tid,
							     .kind = !state	    ? MARK_EXIT
								     : state == 'R' ? MARK_FOUND_RUNNING
										    : MARK_FOUND_BLOCKED }));
	return NULL;
}

static struct error *read_delay(struct poller *poller, int32_t tid, struct polled_thread *thread)
{
	char text[80];
	const char *second = thread_file_read(thread->pid, tid, "schedstat", text, sizeof(text)) > 0
				     ? strchr(text, ' ')
				     : NULL;

	thread->needs_delay = false;
	thread->delay_read = now(poller);
	TRY_ALLOC(!second ||
		  vector_push(&poller->marks,
			      (struct mark){ thread->delay_read, thread->pid, tid, .kind = MARK_RUN_DELAY,
					     .value = strtoull(second, NULL, 10) }));
	return NULL;
}

/* The kernel adds a wait for the CPU to the run delay only once that wait is over. */
static struct error *visit(struct poller *poller, int32_t tid, uint64_t time)
{
	struct polled_thread *thread = task_data_get(&poller->context->processes, tid, &polled_type);

	if (!thread)
		return NULL;
	thread->is_queued = false;
	TRY(thread->needs_stack ? read_stack(poller, tid, thread) : NULL);
	thread->needs_stack = false;
	if (thread->needs_delay && thread->state != MARK_PREEMPTED &&
	    (poller->credit > MAX_CREDIT / 2 || time - thread->delay_read >= RUN_DELAY_INTERVAL))
		TRY(read_delay(poller, tid, thread));
	return thread->state == MARK_PREEMPTED ? NULL : enqueue(poller, tid, thread);
}

static uint64_t allowed_percent(const struct poller *poller)
{
	return min_u64(max_u64(PERCENT_FOR_A_CPU * poller->context->counters.cpus->count, MIN_PERCENT),
		       MAX_PERCENT);
}

static void add_credit(struct poller *poller, uint64_t time)
{
	uint64_t percent = allowed_percent(poller);
	uint64_t earned = poller->last_poll ? (time - poller->last_poll) * percent / 100 : MAX_CREDIT;

	if (poller->credit < MAX_CREDIT)
		poller->credit += (int64_t)min_u64(earned, MAX_CREDIT - poller->credit);
	poller->last_poll = time;
}

/* The time that a poll is charged is CPU time, since the recorder can be preempted too. */
struct error *poller_poll(struct poller *poller)
{
	uint64_t start = clock_now(CLOCK_MONOTONIC);
	size_t end = poller->queue.count;

	add_credit(poller, start);
	if (poller->credit <= 0 || poller->visited == end)
		return NULL;

	uint64_t cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID), time = now(poller);
	uint64_t deadline = start + min_u64(poller->credit, MAX_POLL_NANOSECONDS);

	do
		TRY(visit(poller, (int32_t)poller->queue.items[poller->visited++], time));
	while (poller->visited < end && clock_now(CLOCK_MONOTONIC) < deadline);
	poller->credit -= (int64_t)(clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
	poller->credit -= (int64_t)min_u64(poller->switches, MAX_CHARGED_SWITCHES) * COST_OF_A_SWITCH;
	poller->switches = 0;
	if (2 * poller->visited >= poller->queue.count) {
		vector_drop_first(&poller->queue, poller->visited);
		poller->visited = 0;
	}
	return NULL;
}

uint64_t poller_timeout(struct poller *poller)
{
	poller->random = hash_pair(poller->random, poller->last_poll);

	uint64_t repaid = poller->credit < 0 ? (uint64_t)-poller->credit * 100 / allowed_percent(poller) : 0;

	return min_u64(repaid, MAX_REST) + MEAN_INTERVAL / 2 + poller->random % MEAN_INTERVAL;
}

void poller_free(struct poller *poller)
{
	vector_free(&poller->marks);
	vector_free(&poller->queue);
	socket_names_free(&poller->objects.sockets);
}
