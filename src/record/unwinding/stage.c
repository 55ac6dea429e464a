#include "record/unwinding/stage.h"

#include "base/clock.h"
#include "format/encode.h"
#include "record/system/machine.h"
#include "record/unwinding/pool.h"
#include "record/unwinding/sample.h"

enum {
	/* The queue's bound is the least, and so much more for each CPU, up to a share of the memory. */
	QUEUE_SIZE_MIN = 64 << 20,
	QUEUE_FOR_A_CPU = 16 << 20,
	MEMORY_SHARE_DIVISOR = 16,

	/* Small ring buffers are drained very often. The unwinder is woken only at either limit. */
	SEAL_NANOSECONDS = 4000000,
	SEAL_CHUNKS = 16
};

struct unwind_stage {
	struct metadata metadata; /* its events never change, and both threads read them */
	unwind_plans plans; /* likewise */
	struct unwind_queue queue;
	pthread_t thread;
	bool has_thread; /* at the limit of processes, the draining thread unwinds too */

	/* The draining thread's. */
	uint64_t sealed_at;
	uint64_t overloaded;

	/* The unwinding thread's, until it abandons the queue. */
	struct unwind_pool *pool;
	struct queue_batch earlier, latest;
	struct record_sink next;
	struct error *error;
};

struct perf_event_attr unwind_stage_attr(const struct counter *counter)
{
	struct perf_event_attr stored = counter->attr;

	if (!counter->is_unwound)
		return stored;
	stored.sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
	stored.sample_stack_user = 0;
	stored.sample_regs_user = counter->stored_registers;
	if (!stored.sample_regs_user)
		stored.sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
	return stored;
}

void unwind_stage_announce(const struct counters *counters, struct buffer *out)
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
		if (chunk->unwound.size)
			TRY(sink_take(&stage->next, chunk->unwound.bytes, chunk->unwound.size));
		if (chunk->ends_round)
			TRY(sink_end_round(&stage->next));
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
	stage->overloaded += unwind_sample_is_shed(&stage->queue, &sample);
	return unwind_sample_enqueue(&stage->queue, record, &sample);
}

static struct error *take(void *stage, const void *records, size_t size)
{
	for (struct record record = { 0 }; records_next(records, size, &record);)
		TRY(take_record(stage, &record));
	return NULL;
}

static struct error *seal(struct unwind_stage *stage)
{
	stage->sealed_at = clock_now(CLOCK_MONOTONIC);
	if (unwind_queue_seal(&stage->queue) && (stage->has_thread || unwind_next(stage)))
		return NULL;

	struct error *error = stage->error;

	stage->error = NULL;
	return error;
}

static struct error *end_pass(void *context)
{
	struct unwind_stage *stage = context;
	bool is_due = stage->queue.open_count >= SEAL_CHUNKS ||
		      clock_now(CLOCK_MONOTONIC) - stage->sealed_at >= SEAL_NANOSECONDS;

	return is_due ? seal(stage) : NULL;
}

static struct error *end_round(void *context)
{
	struct unwind_stage *stage = context;

	TRY_ALLOC(unwind_queue_append(&stage->queue, 0));
	stage->queue.open.last->ends_round = true;
	return seal(stage);
}

struct record_sink unwind_stage_sink(struct unwind_stage *stage)
{
	return (struct record_sink){ take, end_round, stage, end_pass };
}

static struct error *describe(struct metadata *metadata, const struct counters *counters,
			      const struct writer_header *header)
{
	metadata->path = "the recording";
	metadata->arch = arch_native();
	metadata->cpu_description = header->machine.cpu_description;
	metadata->os_release = header->machine.os_release;
	metadata->reference_clock_time = header->clock.time;
	metadata->reference_wall_time = header->clock.wall_time;
	return counters_describe(counters, metadata);
}

static struct error *set_up(struct unwind_stage *stage, const struct counters *counters,
			    const struct writer_header *header)
{
	TRY(describe(&stage->metadata, counters, header));
	vector_for_each(counter, &counters->events)
		TRY_ALLOC(vector_push(&stage->plans, (struct unwind_plan){ counter->is_unwound,
									   counter->stored_registers }));
	TRY(unwind_pool_create(&stage->metadata, &stage->plans, &stage->pool));
	stage->has_thread = !pthread_create(&stage->thread, NULL, run_thread, stage);
	return NULL;
}

static void destroy(struct unwind_stage *stage)
{
	unwind_pool_destroy(stage->pool);
	unwind_queue_free(&stage->queue);
	vector_free(&stage->plans);
	metadata_free(&stage->metadata);
	free(stage);
}

struct error *unwind_stage_start(const struct counters *counters, const struct writer_header *header,
				 struct record_sink next, struct unwind_stage **stage)
{
	struct unwind_stage *made = calloc(1, sizeof(*made));
	uint64_t wanted = QUEUE_SIZE_MIN + (uint64_t)QUEUE_FOR_A_CPU * counters->cpus->count;

	*stage = NULL;
	TRY_ALLOC(made);
	made->next = next;
	unwind_queue_init(&made->queue, max_u64(min_u64(wanted, machine_memory_size() / MEMORY_SHARE_DIVISOR),
						QUEUE_SIZE_MIN));

	struct error *error = set_up(made, counters, header);

	if (error)
		destroy(made);
	else
		*stage = made;
	return error;
}

struct error *unwind_stage_finish(struct unwind_stage *stage, uint64_t *overloaded)
{
	unwind_queue_close(&stage->queue);
	if (stage->has_thread)
		pthread_join(stage->thread, NULL);
	else if (!stage->queue.is_abandoned)
		unwind_next(stage);

	struct error *error = stage->error;

	*overloaded = stage->overloaded;
	destroy(stage);
	return error;
}
