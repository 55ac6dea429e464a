#include "record/pumps.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "format/metadata.h"
#include "format/sample.h"
#include "record/system/machine.h"
#include "record/system/priority.h"

enum {
	/* Ring buffers that hold less than this part of a second do not last through a stall of the drain. */
	STALL_DIVISOR = 8,
	/* The bytes a second that one thread is given, which are those of 16 busy CPUs with stack copies. */
	BYTE_RATE_PER_THREAD = 2100000000,
	MIN_RINGS_PER_PUMP = 4,
	/* The bound is the minimum plus this much for each CPU, up to a share of the memory. */
	MIN_BOUND = 32 << 20,
	BOUND_FOR_A_CPU = 4 << 20,
	MEMORY_SHARE_DIVISOR = 64,
	ALARMING_BLOCKS = 8
};

struct batch {
	VECTOR(struct pump_block) blocks; /* those from `used` on are spare */
	size_t used;
	struct drain_totals totals;
	struct ring_fill fill;
	struct error *error;
};

struct pump {
	const struct pumps *pumps;
	pthread_t thread;
	int wake_fd;
	size_t max_blocks;
	atomic_bool is_asked, is_ending;
	atomic_bool has_records; /* set before the tail of a ring buffer moves */
	sem_t answered;

	/* These belong to the drain, except from its asking to the answer. */
	struct batch handed;
	bool is_awaited;

	/* These belong to the pump. */
	struct batch filling;
	bool has_alarmed;
	struct drainer drainer;
	struct pollfd waits[]; /* `wake_fd`, and then the ring buffers */
};

struct pump_plan pumps_plan(const struct counters *counters, struct pump_limits limits)
{
	uint64_t rings = counters->rings.count,
		 rate = counters_data_rate(counters, SAMPLING_DEFAULT_FREQUENCY);
	uint64_t count =
		min_u64(1 + rings * rate / BYTE_RATE_PER_THREAD, max_u64(rings / MIN_RINGS_PER_PUMP, 1));

	if (count == 1 && counters->rings.items[0].ring.size >= rate / STALL_DIVISOR)
		count = 0;
	if (limits.is_given)
		count = min_u64(max_u64(count, limits.min_count), limits.max_count);
	return (struct pump_plan){ count, min_u64(MIN_BOUND + rings * BOUND_FOR_A_CPU,
						  machine_memory_size() / MEMORY_SHARE_DIVISOR) };
}

/* Returns room for a record, or NULL without memory. */
static uint8_t *append(struct batch *batch, size_t size)
{
	if (!batch->used || batch->blocks.items[batch->used - 1].size + size > PUMP_BLOCK_SIZE) {
		if (batch->used == batch->blocks.count && !vector_resize(&batch->blocks, batch->used + 1))
			return NULL;

		struct pump_block *next = &batch->blocks.items[batch->used];

		*next = (struct pump_block){ next->bytes ?: malloc(PUMP_BLOCK_SIZE) };
		if (!next->bytes)
			return NULL;
		batch->used++;
	}

	struct pump_block *block = &batch->blocks.items[batch->used - 1];

	block->size += size;
	return block->bytes + block->size - size;
}

/* The other events' samples are stored as they are. */
static bool decode_unwound(const struct pumps *pumps, const struct record *record, struct sample *sample)
{
	const struct event *event =
		record->type == PERF_RECORD_SAMPLE ? metadata_event_of(pumps->metadata, record) : NULL;

	return event && pumps->counters->events.items[event->index].is_unwound &&
	       sample_decode(record, event, sample) && sample->user_stack_capacity;
}

static struct error *copy_records(void *context, const void *records, size_t size)
{
	struct pump *pump = context;
	struct sample sample;

	pump->has_records = true;
	for (struct record record = { 0 }; records_next(records, size, &record);) {
		size_t room =
			decode_unwound(pump->pumps, &record, &sample) ? sample_telling_copy_size(&sample) : 0;
		uint8_t *at = append(&pump->filling,
				     room ? sample_size_with_copy(&record, &sample, room) : record.size);

		TRY_ALLOC(at);
		if (room)
			sample_put_with_copy(&record, &sample, room, at);
		else
			memcpy(at, record.bytes, record.size);
	}
	return NULL;
}

static void answer(struct pump *pump)
{
	struct batch full = pump->filling;

	pump->filling = (struct batch){ .blocks = pump->handed.blocks };
	pump->handed = full;
	pump->has_alarmed = false;
	pump->has_records = false;
	sem_post(&pump->answered);
}

static void wait_for_work(struct pump *pump)
{
	size_t count = 1 + (pump->pumps->leave_polling ? 0 : pump->drainer.ring_count);

	if (poll(pump->waits, count, pump->drainer.wait) > 0 && pump->waits[0].revents)
		eventfd_read(pump->wake_fd, &(eventfd_t){ 0 });
}

static void *run(void *argument)
{
	struct pump *pump = argument;
	struct batch *batch = &pump->filling;

	prctl(PR_SET_NAME, "sonde-pump");
	priority_raise();
	priority_shorten_slice();
	/* If a later pump cannot start, this one must not have taken any records. */
	eventfd_read(pump->wake_fd, &(eventfd_t){ 0 });
	for (; !pump->is_ending; wait_for_work(pump)) {
		bool is_asked = atomic_exchange(&pump->is_asked, false);

		if (!batch->error && (is_asked || batch->used < pump->max_blocks))
			batch->error = drainer_run(&pump->drainer, &batch->fill);
		if (is_asked) {
			answer(pump);
		} else if (!pump->has_alarmed &&
			   (batch->error || batch->used >= min_u64(ALARMING_BLOCKS, pump->max_blocks))) {
			pump->has_alarmed = true;
			eventfd_write(pump->pumps->alarm_fd, 1);
		}
	}
	return NULL;
}

static void batch_free(struct batch *batch)
{
	vector_for_each(block, &batch->blocks)
		free(block->bytes);
	vector_free(&batch->blocks);
	error_destroy(batch->error);
}

static void destroy_pump(struct pump *pump)
{
	batch_free(&pump->filling);
	batch_free(&pump->handed);
	sem_destroy(&pump->answered);
	file_close(&pump->wake_fd);
	free(pump);
}

static bool start_pump(struct pumps *pumps, struct cpu_ring *rings, size_t ring_count, uint64_t bound)
{
	struct pump *pump = calloc(1, sizeof(*pump) + (1 + ring_count) * sizeof(struct pollfd));

	if (!pump)
		return false;
	pump->pumps = pumps;
	pump->wake_fd = eventfd(0, EFD_CLOEXEC);
	pump->max_blocks = max_u64(bound / PUMP_BLOCK_SIZE, 1);
	sem_init(&pump->answered, 0, 0);
	pump->drainer = (struct drainer){ rings,	ring_count, pumps->metadata->events.items[0],
					  copy_records, pump,	    &pump->filling.totals,
					  .wait = 1 };
	pump->waits[0] = (struct pollfd){ pump->wake_fd, POLLIN };
	for (size_t i = 0; i < ring_count; i++)
		pump->waits[1 + i] = (struct pollfd){ rings[i].fd, POLLIN };
	if (pump->wake_fd < 0 || thread_start_signals_blocked(&pump->thread, run, pump)) {
		destroy_pump(pump);
		return false;
	}
	pumps->threads.items[pumps->threads.count++] = pump;
	return true;
}

static void wake(const struct pump *pump)
{
	eventfd_write(pump->wake_fd, 1);
}

void pumps_start(struct pumps *pumps, struct pump_plan plan, struct counters *counters,
		 const struct metadata *metadata)
{
	size_t rings = counters->rings.count, count = min_u64(plan.count, rings);

	if (!count || !vector_reserve(&pumps->threads, count))
		return;
	pumps->counters = counters;
	pumps->metadata = metadata;
	pumps->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	/* Ring buffer N belongs to pump N * count / rings. */
	for (size_t i = 0, first = 0; i < count; i++) {
		size_t end = ((i + 1) * rings + count - 1) / count;

		if (pumps->alarm_fd < 0 ||
		    !start_pump(pumps, counters->rings.items + first, end - first, plan.bound / count)) {
			pumps_stop(pumps);
			return;
		}
		first = end;
	}
	pumps->have_started = true;
	vector_for_each(pump, &pumps->threads)
		wake(*pump);
}

/* The pump sets the flag before it moves a tail, so this reads them in the other order. */
static bool is_idle(const struct pump *pump)
{
	for (size_t i = 0; i < pump->drainer.ring_count; i++)
		if (ring_used(&pump->drainer.rings[i].ring))
			return false;
	return !pump->has_records;
}

static struct error *take_batch(struct batch *batch, struct drain_totals *totals, struct ring_fill *fill,
				pump_taker *take, void *context)
{
	struct error *error = batch->error;

	batch->error = NULL;
	TRY(error);
	drain_totals_merge(totals, &batch->totals);
	ring_fill_add(fill, batch->fill);
	for (size_t i = 0; i < batch->used; i++)
		TRY(take(context, &batch->blocks.items[i]));
	return NULL;
}

struct error *pumps_collect(struct pumps *pumps, struct drain_totals *totals, struct ring_fill *fill,
			    pump_taker *take, void *context)
{
	struct error *error = NULL;

	vector_for_each(entry, &pumps->threads) {
		struct pump *pump = *entry;

		pump->is_awaited = !is_idle(pump);
		if (!pump->is_awaited)
			continue;
		pump->is_asked = true;
		wake(pump);
	}
	vector_for_each(entry, &pumps->threads) {
		struct pump *pump = *entry;

		if (!pump->is_awaited)
			continue;
		TEMP_FAILURE_RETRY(sem_wait(&pump->answered));
		error = error ?: take_batch(&pump->handed, totals, fill, take, context);
	}
	return error;
}

void pumps_stop_polling(struct pumps *pumps)
{
	if (atomic_exchange(&pumps->leave_polling, true))
		return;
	vector_for_each(pump, &pumps->threads)
		wake(*pump);
}

bool pumps_wake(const struct pumps *pumps, size_t ring)
{
	if (!pumps->have_started)
		return false;
	wake(pumps->threads.items[ring * pumps->threads.count / pumps->counters->rings.count]);
	return true;
}

void pumps_stop(struct pumps *pumps)
{
	if (!pumps->threads.items)
		return;
	pumps->have_started = false;
	vector_for_each(pump, &pumps->threads) {
		(*pump)->is_ending = true;
		wake(*pump);
	}
	vector_for_each(pump, &pumps->threads) {
		pthread_join((*pump)->thread, NULL);
		destroy_pump(*pump);
	}
	vector_free(&pumps->threads);
	file_close(&pumps->alarm_fd);
}
