/*
 * Makes sonde record as on a machine with $RINGS CPUs. A thread takes the kernel's records, and writes each
 * sample $COPIES times into synthetic ring buffers of 512 KB, each in turn. It waits for room until the
 * recording stops. At the end, a line of JSON on the standard error has the number of samples that were
 * written, and the nanoseconds of CPU time that each part of the recorder took.
 */
#include <err.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "format/metadata.h"
#include "format/sample.h"
#include "helpers/synthetic_ring.h"
#include "record/pumps.h"

enum {
	RING_SIZE = 512 << 10,
	PAUSE_MICROSECONDS = 2000
};

static struct {
	cpu_rings real, synthetic;
	struct metadata metadata;
	struct drainer drainer;
	size_t copies;
	pthread_t thread;
	atomic_bool is_ending;
	uint64_t samples;
} feed;

static _Atomic uint64_t drain_time, pump_time, pump_count, unwinder_time, unwinding_time;

static size_t setting(const char *name)
{
	size_t value = strtoul(getenv(name) ?: "", NULL, 10);

	if (!value)
		errx(2, "set $%s", name);
	return value;
}

static void check(struct error *error)
{
	if (error)
		errx(2, "%s", error->message);
}

static bool feed_record(const struct record *record, size_t gap, size_t gap_end)
{
	const struct ring *ring = &feed.synthetic.items[feed.samples % feed.synthetic.count].ring;

	/* A ring buffer that gets nearly full would count as one that has dropped records. */
	while (ring_used(ring) + record->size > ring_safe_fill(ring) && !feed.is_ending)
		usleep(PAUSE_MICROSECONDS);
	return ring_used(ring) + record->size <= ring_safe_fill(ring) &&
	       synthetic_ring_write(ring, record->bytes, record->size, gap, gap_end);
}

static struct error *feed_records(void *context, const void *records, size_t size)
{
	for (struct record record = { 0 }; records_next(records, size, &record);) {
		struct sample sample;

		if (record.type != PERF_RECORD_SAMPLE ||
		    !sample_decode(&record, metadata_event_of(context, &record), &sample)) {
			feed_record(&record, 0, 0);
			continue;
		}

		size_t copy = sample.user_stack_capacity ? sample.user_stack.bytes - record.bytes : 0;

		for (size_t i = 0; i < feed.copies; i++)
			feed.samples += feed_record(&record, copy + sample.user_stack.size,
						    copy + sample.user_stack_capacity);
	}
	return NULL;
}

static void *run_feed(void *drainer)
{
	for (bool is_last = false; !is_last; usleep(PAUSE_MICROSECONDS)) {
		is_last = feed.is_ending;
		check(drainer_run(drainer, &(struct ring_fill){ 0 }));
	}
	return NULL;
}

static bool thread_is_named(const char *name)
{
	char own[16] = "";

	prctl(PR_GET_NAME, own);
	return !strcmp(own, name);
}

struct thread_start {
	void *(*run)(void *);
	void *argument;
};

static void *run_timed(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;

	free(argument);

	void *result = start.run(start.argument);

	pump_count += thread_is_named("sonde-pump");
	pump_time += thread_is_named("sonde-pump") ? clock_now(CLOCK_THREAD_CPUTIME_ID) : 0;
	unwinder_time += thread_is_named("sonde-unwind") ? clock_now(CLOCK_THREAD_CPUTIME_ID) : 0;
	return result;
}

static void conclude(void)
{
	cpu_rings_close(&feed.real);
	metadata_free(&feed.metadata);
	fprintf(stderr,
		"{\"samples\": %" PRIu64 ", \"pump_count\": %" PRIu64 ", \"pumps\": %" PRIu64
		", \"drain\": %" PRIu64 ", \"unwinding\": %" PRIu64 ", \"writing\": %" PRIu64 "}\n",
		feed.samples, pump_count, pump_time, drain_time, unwinding_time,
		unwinder_time - unwinding_time);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(pumps_plan) __real_pumps_plan, __wrap_pumps_plan;
__typeof__(counters_stop) __real_counters_stop, __wrap_counters_stop;
__typeof__(parallel_for) __real_parallel_for, __wrap_parallel_for;
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

struct pump_plan __wrap_pumps_plan(const struct counters *counters, struct pump_limits limits)
{
	static struct drain_totals totals;

	for (size_t count = setting("RINGS"); feed.synthetic.count < count;)
		if (!synthetic_rings_add(&feed.synthetic, RING_SIZE))
			err(2, "cannot make a ring buffer");
	feed.copies = setting("COPIES");
	feed.real = counters->rings;
	((struct counters *)counters)->rings = feed.synthetic;
	check(counters_describe(counters, &feed.metadata));
	feed.drainer = (struct drainer){ feed.real.items, feed.real.count, feed.metadata.events.items[0],
					 feed_records,	  &feed.metadata,  &totals };
	if (thread_start_signals_blocked(&feed.thread, run_feed, &feed.drainer) || atexit(conclude))
		errx(2, "cannot start a thread");
	drain_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
	return __real_pumps_plan(counters, limits);
}

void __wrap_counters_stop(const struct counters *counters)
{
	drain_time = clock_now(CLOCK_THREAD_CPUTIME_ID) - drain_time;
	__real_counters_stop(counters);
	feed.is_ending = true;
	pthread_join(feed.thread, NULL);
}

/* What the unwinder's thread could share with others, it does itself, so that the time can be told. */
struct error *__wrap_parallel_for(unsigned jobs, size_t count, parallel_task *task, void *context)
{
	if (!thread_is_named("sonde-unwind"))
		return __real_parallel_for(jobs, count, task, context);

	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	struct error *error = __real_parallel_for(1, count, task, context);

	unwinding_time += clock_now(CLOCK_THREAD_CPUTIME_ID) - start;
	return error;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument)
{
	struct thread_start *start = malloc(sizeof(*start));

	if (!start)
		err(2, "cannot start a thread");
	*start = (struct thread_start){ run, argument };
	return __real_pthread_create(thread, attributes, run_timed, start);
}
/* NOLINTEND(bugprone-reserved-identifier) */
