/*
 * --call-graph auto: a stage that replaces each sample's registers and stack copy by its callchain, and
 * passes all records on in the order and the rounds in which they came. The samples of an event with another
 * method stay as they are.
 *
 *	drain ─ queue ═ thread pool ─ later stages
 *
 * All to the right of the queue runs on the stage's own thread, so draining waits neither for tables that
 * are being loaded nor for the output.
 */
#include <sys/prctl.h>

#include "base/clock.h"
#include "record/stages/stage.h"
#include "record/unwinding/pool.h"

enum {
	/* The queue's bound is the minimum plus this much for each CPU, up to a share of the memory. */
	MIN_QUEUE_SIZE = 64 << 20,
	QUEUE_FOR_A_CPU = 16 << 20,
	MEMORY_SHARE_DIVISOR = 16,

	/* Small ring buffers are drained very often. The unwinder is woken only at either limit. */
	SEAL_NANOSECONDS = 4000000,
	SEAL_CHUNKS = 16
};

struct unwind_stage {
	struct stage base;
	struct metadata metadata; /* its events never change, and both threads read them */
	unwind_plans plans; /* likewise */
	struct unwind_queue queue;
	pthread_t thread;
	bool has_thread; /* at the limit of processes, the draining thread unwinds too */

	/* This belongs to the draining thread. */
	uint64_t sealed_at;

	/* These belong to the unwinding thread, until it abandons the queue. */
	struct unwind_pool *pool;
	struct queue_batch earlier, latest;
	struct error *error;
};

/* The file has only the registers that the user asked for, and of the stack only the arguments of calls. */
static struct error *open_stage(void *state)
{
	struct stage *stage = state;
	const struct counters *counters = &stage->context->counters;

	stage->is_unneeded = !counters_unwound(counters);
	vector_for_each(counter, &counters->events) {
		struct perf_event_attr *stored =
			&stage->context->events.items[counter - counters->events.items].attr;

		if (!counter->is_unwound)
			continue;
		stored->sample_stack_user = counter->stored_copy;
		if (!stored->sample_stack_user)
			stored->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
		stored->sample_regs_user = counter->stored_registers;
		if (!stored->sample_regs_user)
			stored->sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
	}
	return NULL;
}

static void announce(const struct counters *counters, struct buffer *out)
{
	struct unwound_stacks_chunk chunk = { counters_unwound(counters)->attr.sample_stack_user };
	CLEANUP(buffer_free) struct buffer payload = { 0 };

	buffer_append(&payload, &chunk, sizeof(chunk));
	for (uint32_t index = 0; index < counters->events.count; index++)
		if (!counters->events.items[index].is_unwound)
			buffer_append(&payload, &index, sizeof(index));
	out->failed |= payload.failed;
	encode_chunk(out, CHUNK_UNWOUND_STACKS, UNWOUND_STACKS_VERSION, payload.bytes, payload.size);
}

static struct error *pass_on(struct unwind_stage *stage, struct chunk_list *ready, uint64_t horizon)
{
	if (!ready->first)
		return NULL;
	TRY(unwind_pool_run(stage->pool, ready->first, horizon));
	for (const struct queue_chunk *chunk = ready->first; chunk; chunk = chunk->next) {
		TRY(stage_send(&stage->base, chunk->unwound.bytes, chunk->unwound.size));
		if (chunk->ends_round)
			TRY(stage_end_pass(&stage->base, true));
	}
	unwind_queue_recycle(&stage->queue, ready);
	return NULL;
}

static struct error *take_batch(struct unwind_stage *stage)
{
	uint64_t horizon = unwind_pool_latest_time(stage->pool);

	stage->earlier = stage->latest;
	stage->latest = unwind_queue_receive(&stage->queue);
	TRY(unwind_pool_scan(stage->pool, stage->latest.chunks.first));
	TRY(pass_on(stage, &stage->earlier.chunks, horizon));
	return stage->latest.is_last ? pass_on(stage, &stage->latest.chunks, UINT64_MAX) : NULL;
}

/* Returns false once the queue is abandoned. */
static bool unwind_next(struct unwind_stage *stage)
{
	stage->error = take_batch(stage);
	if (!stage->error && !stage->latest.is_last)
		return true;
	unwind_queue_recycle(&stage->queue, &stage->earlier.chunks);
	unwind_queue_recycle(&stage->queue, &stage->latest.chunks);
	unwind_queue_abandon(&stage->queue);
	return false;
}

static void *run_thread(void *stage)
{
	prctl(PR_SET_NAME, "sonde-unwind");
	while (unwind_next(stage))
		continue;
	return NULL;
}

static struct error *take_unchanged(struct unwind_stage *stage, const struct record *record)
{
	uint8_t *scratch = unwind_queue_append(&stage->queue, record->size);

	TRY_ALLOC(scratch);
	memcpy(scratch, record->bytes, record->size);
	return NULL;
}

static struct error *take_record(struct unwind_stage *stage, const struct record *record)
{
	if (record->type != PERF_RECORD_SAMPLE)
		return take_unchanged(stage, record);

	const struct event *event = metadata_event_of(&stage->metadata, record);
	struct sample sample;

	if (!event || !sample_decode(record, event, &sample))
		return error_new(ERROR_FORMAT, "the kernel's ring buffer holds a damaged sample");
	if (!stage->plans.items[event->index].is_unwound)
		return take_unchanged(stage, record);
	stage->base.context->outcome->overloaded += unwind_sample_is_shed(&stage->queue, &sample);
	return unwind_sample_enqueue(&stage->queue, record, &sample, &stage->plans.items[event->index]);
}

static struct error *take(void *state, const void *records, size_t size)
{
	struct unwind_stage *stage = state;
	struct pump_block *block = stage->base.context->block;

	/* A pump's samples have the queue's form. Its block comes whole unless a stage has taken some out. */
	if (block && records == block->bytes && size == block->size && size >= QUEUE_CHUNK_SIZE / 2 &&
	    !stage->queue.is_overloaded) {
		TRY_ALLOC(unwind_queue_adopt(&stage->queue, block));
		return NULL;
	}
	for (struct record record = { 0 }; records_next(records, size, &record);)
		TRY(take_record(stage, &record));
	return NULL;
}

static struct error *seal(struct unwind_stage *stage)
{
	/* The thread starts this late so that it inherits the priority at which the recorder drains. */
	if (!stage->sealed_at)
		stage->has_thread = !pthread_create(&stage->thread, NULL, run_thread, stage);
	stage->sealed_at = clock_now(CLOCK_MONOTONIC);
	if (unwind_queue_seal(&stage->queue) && (stage->has_thread || unwind_next(stage)))
		return NULL;

	struct error *error = stage->error;

	stage->error = NULL;
	return error;
}

static struct error *end_pass(void *state)
{
	struct unwind_stage *stage = state;
	bool is_due = stage->queue.open_count >= SEAL_CHUNKS ||
		      clock_now(CLOCK_MONOTONIC) - stage->sealed_at >= SEAL_NANOSECONDS;

	return is_due ? seal(stage) : NULL;
}

static struct error *end_round(void *state)
{
	struct unwind_stage *stage = state;

	TRY_ALLOC(unwind_queue_append(&stage->queue, 0));
	stage->queue.open.last->ends_round = true;
	return seal(stage);
}

static struct error *start(void *state)
{
	struct unwind_stage *stage = state;
	struct stage_context *context = stage->base.context;
	struct metadata *metadata = &stage->metadata;
	uint64_t wanted = MIN_QUEUE_SIZE + (uint64_t)QUEUE_FOR_A_CPU * context->counters.cpus->count;

	unwind_queue_init(
		&stage->queue,
		max_u64(min_u64(wanted, machine_memory_size() / MEMORY_SHARE_DIVISOR), MIN_QUEUE_SIZE));
	announce(&context->counters, &context->opening);
	metadata->arch = arch_native();
	metadata->cpu_description = context->header.machine.cpu_description;
	metadata->os_release = context->header.machine.os_release;
	metadata->reference_clock_time = context->header.clock.time;
	metadata->reference_wall_time = context->header.clock.wall_time;
	TRY(counters_describe(&context->counters, metadata));
	vector_for_each(counter, &context->counters.events)
		TRY_ALLOC(vector_push(&stage->plans,
				      (struct unwind_plan){ counter->is_unwound, counter->stored_registers,
							    counter->event.is_heap, counter->stored_copy }));
	return unwind_pool_create(metadata, &stage->plans, context->window, &stage->pool);
}

/* After a failed switch of segments this is called a second time, perhaps without a start in between. */
static struct error *finish(void *state)
{
	struct unwind_stage *stage = state;

	if (!stage->sealed_at && !stage->queue.open.first)
		return NULL;
	unwind_queue_close(&stage->queue);
	if (stage->has_thread)
		pthread_join(stage->thread, NULL);
	else if (!stage->queue.is_abandoned)
		unwind_next(stage);
	stage->has_thread = false;

	struct error *error = stage->error;

	stage->error = NULL;
	return error;
}

static void destroy(void *state)
{
	struct unwind_stage *stage = state;

	unwind_pool_destroy(stage->pool);
	if (stage->queue.bound)
		unwind_queue_free(&stage->queue);
	vector_free(&stage->plans);
	metadata_free(&stage->metadata);
}

const struct stage_ops unwind_stage = {
	sizeof(struct unwind_stage), .open = open_stage,     .start = start,	      .take = take,
	.end_pass = end_pass,	     .end_round = end_round, .forwards_passes = true, .finish = finish,
	.restart = stage_reset,	     .destroy = destroy,
};
