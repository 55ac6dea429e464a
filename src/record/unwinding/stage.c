#include "record/unwinding/stage.h"

#include "base/clock.h"
#include "record/system/machine.h"
#include "record/unwinding/crew.h"
#include "record/unwinding/sample.h"

enum {
	/* The queue's bound is the least, and so much more for each CPU, up to a share of the memory. */
	LEAST_QUEUE = 64 << 20,
	QUEUE_FOR_A_CPU = 16 << 20,
	MEMORY_SHARE_DIVISOR = 16,

	/* Small rings are drained very often. The unwinder is woken only at either limit. */
	SEAL_NANOSECONDS = 4000000,
	SEAL_PARCELS = 16
};

struct unwind_stage {
	struct metadata metadata; /* its events never change, and both threads read them */
	struct unwind_queue queue;
	pthread_t thread;

	/* The draining thread's. */
	uint64_t sealed_at;
	uint64_t overloaded;

	/* The unwinding thread's, until it abandons the queue. */
	struct unwind_crew *crew;
	struct record_sink next;
	struct error *error;
};

struct perf_event_attr unwind_stage_attr(const struct perf_event_attr *attr)
{
	struct perf_event_attr stored = *attr;

	stored.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	stored.sample_regs_user = stored.sample_stack_user = 0;
	return stored;
}

static struct error *pass_on(struct unwind_stage *stage, struct parcel_list *ripe, uint64_t horizon)
{
	if (!ripe->first)
		return NULL;
	TRY(unwind_crew_run(stage->crew, ripe->first, horizon));
	for (const struct parcel *parcel = ripe->first; parcel; parcel = parcel->next) {
		if (parcel->unwound.size)
			TRY(sink_take(&stage->next, parcel->unwound.bytes, parcel->unwound.size));
		if (parcel->ends_round)
			TRY(sink_end_round(&stage->next));
	}
	unwind_queue_recycle(&stage->queue, ripe);
	return NULL;
}

static struct error *unwind_deliveries(struct unwind_stage *stage, struct delivery *earlier,
				       struct delivery *latest)
{
	do {
		uint64_t horizon = unwind_crew_latest_time(stage->crew);

		*earlier = *latest;
		*latest = unwind_queue_receive(&stage->queue);
		TRY(unwind_crew_survey(stage->crew, latest->parcels.first));
		TRY(pass_on(stage, &earlier->parcels, horizon));
	} while (!latest->is_last);
	return pass_on(stage, &latest->parcels, UINT64_MAX);
}

static void *run_thread(void *context)
{
	struct unwind_stage *stage = context;
	struct delivery earlier = { 0 }, latest = { 0 };

	stage->error = unwind_deliveries(stage, &earlier, &latest);
	unwind_queue_recycle(&stage->queue, &earlier.parcels);
	unwind_queue_recycle(&stage->queue, &latest.parcels);
	unwind_queue_abandon(&stage->queue);
	return NULL;
}

static struct error *take_record(struct unwind_stage *stage, const struct record *record)
{
	if (record->type != PERF_RECORD_SAMPLE) {
		uint8_t *room = unwind_queue_append(&stage->queue, record->size);

		TRY_ALLOC(room);
		memcpy(room, record->bytes, record->size);
		return NULL;
	}

	const struct event *event = metadata_event_of(&stage->metadata, record);
	struct sample sample;

	if (!event || !sample_decode(record, event, &sample))
		return error_new(ERROR_FORMAT, "the kernel's ring buffer holds a damaged sample");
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
	if (unwind_queue_seal(&stage->queue))
		return NULL;

	struct error *error = stage->error;

	stage->error = NULL;
	return error;
}

static struct error *end_pass(void *context)
{
	struct unwind_stage *stage = context;
	bool is_due = stage->queue.open_count >= SEAL_PARCELS ||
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
	metadata->os_release = header->machine.os_release;
	metadata->reference_clock_time = header->clock.time;
	metadata->reference_wall_time = header->clock.wall_time;
	return counters_describe(counters, metadata);
}

static struct error *set_up(struct unwind_stage *stage, const struct counters *counters,
			    const struct writer_header *header)
{
	TRY(describe(&stage->metadata, counters, header));
	TRY(unwind_crew_create(&stage->metadata, &stage->crew));

	int errnum = pthread_create(&stage->thread, NULL, run_thread, stage);

	if (errnum)
		return error_with_cure(error_system(errnum, "cannot start a thread to unwind stacks"),
				       "raise `ulimit -u`, or record with --call-graph fp");
	return NULL;
}

static void destroy(struct unwind_stage *stage)
{
	unwind_crew_destroy(stage->crew);
	unwind_queue_free(&stage->queue);
	metadata_free(&stage->metadata);
	free(stage);
}

struct error *unwind_stage_start(const struct counters *counters, const struct writer_header *header,
				 struct record_sink next, struct unwind_stage **stage)
{
	struct unwind_stage *made = calloc(1, sizeof(*made));
	uint64_t wanted = LEAST_QUEUE + (uint64_t)QUEUE_FOR_A_CPU * counters->cpus->count;

	*stage = NULL;
	TRY_ALLOC(made);
	made->next = next;
	unwind_queue_init(&made->queue, max_u64(min_u64(wanted, machine_memory_size() / MEMORY_SHARE_DIVISOR),
						LEAST_QUEUE));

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
	pthread_join(stage->thread, NULL);

	struct error *error = stage->error;

	*overloaded = stage->overloaded;
	destroy(stage);
	return error;
}
