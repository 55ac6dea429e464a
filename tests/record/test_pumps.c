/* Pumps empty many synthetic ring buffers, which several threads fill. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "format/metadata.h"
#include "format/sample.h"
#include "helpers/synthetic_ring.h"
#include "helpers/unit.h"
#include "record/pumps.h"

enum {
	RINGS = 61,
	RING_SIZE = 64 << 10,
	PRODUCERS = 3,
	COPY_SIZE = 4096,
	SAMPLES_IN_EACH = SLOWDOWN > 1 ? 60 : 300,
	MAX_PAUSES = 600000
};

/* The tid is the index of the ring buffer, and the time counts its samples from 1. */
struct raw_sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time, capacity;
	uint8_t stack[COPY_SIZE];
	uint64_t filled;
};

struct world {
	struct counters counters;
	struct metadata metadata;
	struct pumps pumps;
	atomic_size_t next_producer;
	_Atomic uint64_t written[RINGS];
	uint64_t taken[RINGS], taken_bytes;
	struct drain_totals totals;
	struct ring_fill fill;
};

static void set_up(struct world *world, size_t rings, uint64_t ring_size, struct perf_event_attr attr)
{
	struct counter counter = { .attr = attr, .is_unwound = true };

	counter.attr.size = sizeof(attr);
	assert_true(vector_push(&counter.ids, 1) && vector_push(&world->counters.events, counter));
	assert_ok(counters_describe(&world->counters, &world->metadata));
	while (world->counters.rings.count < rings)
		assert_true(synthetic_rings_add(&world->counters.rings, ring_size));
}

static void start(struct world *world, struct pump_plan plan)
{
	set_up(world, RINGS, RING_SIZE,
	       (struct perf_event_attr){ .sample_type =
						 PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER,
					 .sample_stack_user = COPY_SIZE });
	pumps_start(&world->pumps, plan, &world->counters, &world->metadata);
	assert_int_equal(world->pumps.threads.count, min_u64(plan.count, RINGS));
}

static void tear_down(struct world *world)
{
	pumps_stop(&world->pumps);
	counters_close(&world->counters);
	metadata_free(&world->metadata);
}

static size_t filled_at(uint64_t time)
{
	return time % 5 ? time * 331 % COPY_SIZE : COPY_SIZE;
}

static bool write_sample(struct world *world, size_t index)
{
	const struct ring *ring = &world->counters.rings.items[index].ring;
	uint64_t time = world->written[index] + 1;
	struct raw_sample sample = { { PERF_RECORD_SAMPLE, 0, sizeof(sample) },
				     1,
				     index,
				     time,
				     COPY_SIZE,
				     .filled = filled_at(time) };

	memset(sample.stack, (uint8_t)(index + time), sample.filled);

	bool fits = synthetic_ring_write(ring, &sample, sizeof(sample), 0, 0);

	world->written[index] += fits;
	if (ring_used(ring) >= RING_SIZE / 2)
		pumps_wake(&world->pumps, index);
	return fits;
}

static void *produce(void *argument)
{
	struct world *world = argument;
	size_t first = world->next_producer++;

	for (size_t round = 0; round < SAMPLES_IN_EACH; round++)
		for (size_t i = first; i < RINGS; i += PRODUCERS)
			while (!write_sample(world, i))
				usleep(200);
	return NULL;
}

/* Like the unwinder, this keeps the block's bytes and gives others back. */
static struct error *take(void *context, struct pump_block *block)
{
	struct world *world = context;
	uint8_t expected[COPY_SIZE];
	struct sample sample;

	for (struct record record = { 0 }; records_next(block->bytes, block->size, &record);) {
		assert_true(sample_decode(&record, world->metadata.events.items[0], &sample));
		assert_int_equal(sample.time, ++world->taken[sample.tid]);
		assert_int_equal(sample.user_stack.size, filled_at(sample.time));
		assert_in_range(sample.user_stack_capacity, min_u64(sample.user_stack.size + 1, COPY_SIZE),
				sample.user_stack.size + 8);
		memset(expected, (uint8_t)(sample.tid + sample.time), sample.user_stack.size);
		assert_int_equal(memcmp(sample.user_stack.bytes, expected, sample.user_stack.size), 0);
	}
	world->taken_bytes += block->size;
	free(block->bytes);
	*block = (struct pump_block){ malloc(PUMP_BLOCK_SIZE) };
	return NULL;
}

/* Checks that the pass has all that was written before it. */
static void make_pass(struct world *world)
{
	uint64_t before[RINGS], sum = 0;

	for (size_t i = 0; i < RINGS; i++)
		before[i] = world->written[i];
	assert_ok(pumps_collect(&world->pumps, &world->totals, &world->fill, take, world));
	for (size_t i = 0; i < RINGS; i++) {
		assert_true(world->taken[i] >= before[i]);
		sum += world->taken[i];
	}
	assert_int_equal(world->totals.samples, sum);
}

TEST(a_pass_has_each_earlier_record_once_and_in_order)
{
	const struct pump_plan plans[] = { { 1, 64 << 20 }, { 7, 64 << 20 }, { 7, 1 }, { 1000, 64 << 20 } };

	for (size_t plan = 0; plan < ARRAY_SIZE(plans); plan++) {
		struct world world = { 0 };
		pthread_t producers[PRODUCERS];

		start(&world, plans[plan]);
		for (size_t i = 0; i < PRODUCERS; i++)
			assert_int_equal(pthread_create(&producers[i], NULL, produce, &world), 0);
		for (size_t pass = 0; world.totals.samples < (uint64_t)RINGS * SAMPLES_IN_EACH; pass++) {
			make_pass(&world);
			usleep(pass % 4 * 300);
		}
		for (size_t i = 0; i < PRODUCERS; i++)
			pthread_join(producers[i], NULL);
		assert_int_equal(world.totals.first_sample_time, 1);
		assert_int_equal(world.totals.last_sample_time, SAMPLES_IN_EACH);
		tear_down(&world);
	}
}

static bool has_alarm(const struct world *world)
{
	return poll(&(struct pollfd){ world->pumps.alarm_fd, POLLIN }, 1, 0) > 0;
}

static void await_empty(const struct world *world, size_t index)
{
	pumps_wake(&world->pumps, index);
	for (int i = 0; ring_used(&world->counters.rings.items[index].ring); i++) {
		assert_true(i < MAX_PAUSES);
		usleep(100);
	}
}

TEST(a_ring_buffer_is_emptied_while_the_drain_stalls)
{
	struct world world = { 0 };

	start(&world, (struct pump_plan){ 7, 64 << 20 });
	for (size_t round = 0; round < 20; round++) {
		for (size_t i = 0; i < 7; i++)
			assert_true(write_sample(&world, RINGS - 1));
		await_empty(&world, RINGS - 1);
	}
	assert_false(has_alarm(&world));
	make_pass(&world);
	assert_int_equal(world.totals.samples, 140);
	assert_false(world.fill.full_since);
	tear_down(&world);
}

TEST(at_its_bound_a_pump_lets_the_ring_buffer_fill_and_tells_so)
{
	struct world world = { 0 };

	start(&world, (struct pump_plan){ 1, 2ULL * PUMP_BLOCK_SIZE });
	for (int i = 0; !has_alarm(&world); i++) {
		assert_true(i < MAX_PAUSES);
		if (ring_used(&world.counters.rings.items[3].ring) < RING_SIZE * 3 / 4)
			assert_true(write_sample(&world, 3));
		else
			usleep(100);
	}
	while (write_sample(&world, 3))
		continue;
	usleep(20000);
	assert_false(write_sample(&world, 3));
	make_pass(&world);
	assert_in_range(world.taken_bytes, PUMP_BLOCK_SIZE - COPY_SIZE, PUMP_BLOCK_SIZE + 2 * RING_SIZE);
	assert_true(world.fill.was_crowded);
	assert_int_equal(world.fill.full_since, world.written[3]);
	assert_true(write_sample(&world, 3));
	tear_down(&world);
}

TEST(a_damaged_record_fails_the_pass)
{
	struct world world = { 0 };
	struct perf_event_header header = { PERF_RECORD_SAMPLE };

	start(&world, (struct pump_plan){ 7, 64 << 20 });
	assert_true(synthetic_ring_write(&world.counters.rings.items[0].ring, &header, sizeof(header), 0, 0));
	assert_true(write_sample(&world, RINGS - 1));
	assert_fails(pumps_collect(&world.pumps, &world.totals, &world.fill, take, &world), "damaged record");
	tear_down(&world);
}

static void *wake_once_started(void *argument)
{
	struct world *world = argument;

	while (!pumps_wake(&world->pumps, RINGS - 1))
		usleep(10);
	return world->pumps.threads.count == RINGS ? world : NULL;
}

/* The readers of a runtime that was attached run before the pumps do. */
TEST(another_thread_sees_no_pumps_until_all_have_started)
{
	struct world world = { 0 };
	pthread_t reader;
	void *saw_all;

	assert_int_equal(pthread_create(&reader, NULL, wake_once_started, &world), 0);
	start(&world, (struct pump_plan){ RINGS, 64 << 20 });
	pthread_join(reader, &saw_all);
	tear_down(&world);
	assert_non_null(saw_all);
}

static size_t planned(size_t cpus, uint64_t ring_size, uint32_t copy_size)
{
	struct world world = { 0 };

	set_up(&world, cpus, ring_size,
	       (struct perf_event_attr){ .sample_freq = SAMPLING_DEFAULT_FREQUENCY,
					 .freq = true,
					 .sample_type = PERF_SAMPLE_CALLCHAIN,
					 .sample_stack_user = copy_size });

	size_t count = pumps_plan(&world.counters, (struct pump_limits){ 0 }).count;

	tear_down(&world);
	return count;
}

TEST(pumps_are_started_only_for_small_ring_buffers_or_many_cpus)
{
	assert_int_equal(planned(2, 512 << 10, 0), 0);
	assert_int_equal(planned(256, 512 << 10, 0), 0);
	assert_int_equal(planned(8, 32 << 20, 32768), 0);
	assert_int_equal(planned(2, 512 << 10, 32768), 1);
	assert_int_equal(planned(64, 8 << 20, 32768), 4);
	assert_int_equal(planned(256, 512 << 10, 32768), 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pass_has_each_earlier_record_once_and_in_order),
		cmocka_unit_test(a_ring_buffer_is_emptied_while_the_drain_stalls),
		cmocka_unit_test(at_its_bound_a_pump_lets_the_ring_buffer_fill_and_tells_so),
		cmocka_unit_test(a_damaged_record_fails_the_pass),
		cmocka_unit_test(another_thread_sees_no_pumps_until_all_have_started),
		cmocka_unit_test(pumps_are_started_only_for_small_ring_buffers_or_many_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
