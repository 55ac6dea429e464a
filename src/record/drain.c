#include "record/drain.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "record/stages/chain.h"

enum {
	/*
	 * The kernel wakes the reader only when a ring buffer is half full. But files must be read before
	 * they are rebuilt, so the ring buffers are looked at soon after programs start, and ever less often
	 * while none does.
	 */
	MIN_WAIT_MILLISECONDS = 5,
	/* A round ends at either limit. It bounds what a kill loses and what a reader must sort. */
	ROUND_NANOSECONDS = 100000000,
	ROUND_BYTES = 8 << 20,
	/* The events' counts of loss are read this often, but for no more than this part of the time. */
	LOSS_NANOSECONDS = 500000000,
	LOSS_TIME_DIVISOR = 500,
	FEW_DESCRIPTORS = 1024
};

enum {
	WAIT_STOP,
	WAIT_CHILD,
	WAIT_NOTIFIER,
	WAIT_RING_ALARM,
	WAIT_PUMP_ALARM,
	WAIT_FIRST_WAKE,
	WAIT_FIRST_RING = WAIT_FIRST_WAKE + WAKE_FD_COUNT
};

struct drain {
	struct stage *head;
	struct stage_context *context;
	struct counters *counters;
	struct drain_totals *totals;
	uint64_t round_start, round_bytes, loss_due;
	struct ring_fill fill; /* in the last pass */
	struct drainer drainer; /* with pumps, only its `wait` is used */
	struct pollfd waits[];
};

uint64_t drain_totals_add(struct drain_totals *totals, const struct record *record, const struct event *first)
{
	struct lost_record lost;
	uint64_t time = 0;

	record_time(record, first, &time);
	if (record->type == PERF_RECORD_SAMPLE) {
		totals->samples++;
		drain_totals_cover(totals, time);
	} else if (record->type == PERF_RECORD_LOST && record_read_lost(record, &lost)) {
		totals->lost += lost.count;
	} else if (record->type == PERF_RECORD_LOST_SAMPLES && record_read_lost(record, &lost)) {
		totals->dropped += lost.count;
	} else if (record->type == PERF_RECORD_THROTTLE) {
		totals->throttles++;
	}
	return time;
}

void drain_totals_merge(struct drain_totals *sum, const struct drain_totals *part)
{
	sum->samples += part->samples;
	sum->lost += part->lost;
	sum->dropped += part->dropped;
	sum->throttles += part->throttles;
	if (!part->samples)
		return;
	drain_totals_cover(sum, part->first_sample_time);
	drain_totals_cover(sum, part->last_sample_time);
}

static struct error *pass_on(void *context, const void *records, size_t size)
{
	struct drain *drain = context;

	drain->round_bytes += size;
	return stage_send(drain->head, records, size);
}

static struct error *pass_on_block(void *context, struct pump_block *block)
{
	struct drain *drain = context;

	drain->context->block = block;

	struct error *error = pass_on(drain, block->bytes, block->size);

	drain->context->block = NULL;
	return error;
}

static void limit_wait(struct drain *drain, int milliseconds)
{
	drain->drainer.wait = (int)min_u64(drain->drainer.wait, milliseconds);
}

static struct error *pass_over_rings(struct drain *drain)
{
	struct stage_context *context = drain->context;

	drain->fill = (struct ring_fill){ 0 };
	context->pass_started = clock_now(context->sampling.clock);
	if (context->pumps.threads.count) {
		drain->drainer.wait *= 2;
		limit_wait(drain, DRAINER_MAX_WAIT_MILLISECONDS);
		TRY(pumps_collect(&context->pumps, drain->totals, &drain->fill, pass_on_block, drain));
	} else {
		TRY(drainer_run(&drain->drainer, &drain->fill));
	}
	context->full_since = drain->fill.full_since;
	if (context->has_new_code)
		limit_wait(drain, MIN_WAIT_MILLISECONDS);
	context->has_new_code = false;
	return NULL;
}

/*
 * The kernel writes a LOST record only ahead of the next record that fits, so loss at the very end shows
 * in the events' own counts alone. Recent kernels also count there what they missed with room to spare, such
 * as the ticks of a timer whose interrupt came late. Like perf, this writes those counts as LOST_SAMPLES
 * records, but it does so now and then as well, for a recording that is killed or read live.
 */
static struct error *write_loss(struct drain *drain, uint64_t *total)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID), time = clock_now(drain->context->sampling.clock);

	*total = 0;
	vector_for_each(counter, &drain->counters->events) {
		for (size_t i = 0; i < counter->ids.count; i++) {
			struct descriptor *descriptor = &counter->descriptors.items[i];
			uint64_t lost = counters_read(drain->counters, counter, i).lost;
			struct record_stamp stamp = { .sample_type = counter->attr.sample_type,
						      .time = time,
						      .id = counter->ids.items[i],
						      .cpu = descriptor->cpu };

			if (lost > descriptor->lost)
				encode_lost_samples(&records, lost - descriptor->lost, &stamp);
			descriptor->lost = max_u64(descriptor->lost, lost);
			*total += descriptor->lost;
		}
	}

	uint64_t cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - start;

	drain->loss_due = clock_now(CLOCK_MONOTONIC) + max_u64(LOSS_NANOSECONDS, cost * LOSS_TIME_DIVISOR);
	TRY_ALLOC(!records.failed);
	return pass_on(drain, records.bytes, records.size);
}

/* The ring buffers wait while the counts are read. */
static bool has_few_descriptors(const struct counters *counters)
{
	size_t count = 0;

	vector_for_each(counter, &counters->events)
		count += counter->descriptors.count;
	return count <= FEW_DESCRIPTORS;
}

static struct error *end_pass(struct drain *drain)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC), lost;

	if (drain->round_bytes && now >= drain->loss_due && has_few_descriptors(drain->counters))
		TRY(write_loss(drain, &lost));
	if ((!drain->round_bytes && !drain->context->needs_round) ||
	    (drain->round_bytes < ROUND_BYTES && now - drain->round_start < ROUND_NANOSECONDS))
		return stage_end_pass(drain->head, false);
	drain->round_start = now;
	drain->round_bytes = 0;
	TRY(stage_end_pass(drain->head, true));
	drain->context->needs_round = false;
	return NULL;
}

/* While the ring buffers are read often anyway, only an urgent notifier is polled. */
static void update_notifier(struct drain *drain)
{
	const struct exec_notifier *notifier = &drain->context->notifier;
	struct pollfd *wait = &drain->waits[WAIT_NOTIFIER];

	if (wait->revents)
		limit_wait(drain, 2);

	bool is_polled = notifier->is_urgent || drain->drainer.wait > MIN_WAIT_MILLISECONDS;

	*wait = (struct pollfd){ is_polled ? exec_notifier_fd(notifier) : -1, POLLIN };
}

static struct timespec next_wait(const struct drain *drain, const struct target *target)
{
	uint64_t start = drain->counters->start_time;
	int usual = drain->drainer.wait;
	uint64_t wait =
		MILLISECOND * target_limit_wait(target, start ? clock_limit_wait(usual, start) : usual);

	return (struct timespec){ .tv_nsec = (long)min_u64(wait, chain_timeout(drain->head)) };
}

static struct error *run(struct drain *drain, struct target *target)
{
	const struct buffer *synthesized = &drain->context->synthesizer.records;
	const struct pumps *pumps = &drain->context->pumps;

	/* The files of running processes are read at once, before those processes can end. */
	if (synthesized->size) {
		for (struct record record = { 0 };
		     records_next(synthesized->bytes, synthesized->size, &record);)
			drain_totals_add(drain->totals, &record, drain->drainer.first);
		TRY(pass_on(drain, synthesized->bytes, synthesized->size));
		TRY(pass_over_rings(drain));
		TRY(stage_end_pass(drain->head, false));
	}
	for (;;) {
		update_notifier(drain);
		drain->waits[WAIT_RING_ALARM] = (struct pollfd){ drain->context->ring_alarm_fd, POLLIN };
		for (size_t i = 0; i < WAKE_FD_COUNT; i++)
			drain->waits[WAIT_FIRST_WAKE + i] =
				(struct pollfd){ drain->context->wake_fds[i], POLLIN };

		struct timespec wait = next_wait(drain, target);
		bool polls_rings = drain->context->ring_alarm_fd < 0 && !pumps->threads.count;
		size_t count = WAIT_FIRST_RING + (polls_rings ? drain->counters->rings.count : 0);

		if (ppoll(drain->waits, count, &wait, NULL) < 0 && errno != EINTR)
			return error_system(errno, "cannot wait for samples");
		if (drain->waits[WAIT_STOP].revents || target_is_over(target) ||
		    (drain->waits[WAIT_CHILD].revents && target_has_ended(target)))
			return NULL;
		if (drain->waits[WAIT_NOTIFIER].revents)
			exec_notifier_reset(&drain->context->notifier);
		for (size_t i = WAIT_RING_ALARM; i <= WAIT_PUMP_ALARM; i++)
			if (drain->waits[i].revents)
				eventfd_read(drain->waits[i].fd, &(eventfd_t){ 0 });
		counters_start_if_due(drain->counters);
		TRY(pass_over_rings(drain));
		TRY(end_pass(drain));
	}
}

static struct error *finish(struct drain *drain)
{
	uint64_t lost;

	TRY(pass_over_rings(drain));
	TRY(write_loss(drain, &lost));

	uint64_t unreported = lost - min_u64(lost, drain->totals->lost);

	if (drain->fill.was_crowded)
		drain->totals->lost += unreported;
	else
		drain->totals->dropped += unreported;
	return stage_end_pass(drain->head, true);
}

struct error *drain_until_end(struct stage *head)
{
	struct stage_context *context = head->context;
	struct counters *counters = &context->counters;
	size_t count = WAIT_FIRST_RING + counters->rings.count;
	CLEANUP(free_pointer) struct drain *drain = calloc(1, sizeof(*drain) + count * sizeof(struct pollfd));

	TRY_ALLOC(drain);
	drain->head = head;
	drain->context = context;
	drain->counters = counters;
	drain->totals = &context->outcome->totals;
	drain->drainer.rings = counters->rings.items;
	drain->drainer.ring_count = counters->rings.count;
	drain->drainer.first = context->metadata.events.items[0];
	drain->drainer.take = pass_on;
	drain->drainer.context = drain;
	drain->drainer.totals = drain->totals;
	drain->drainer.wait = MIN_WAIT_MILLISECONDS;
	drain->loss_due = clock_now(CLOCK_MONOTONIC) + LOSS_NANOSECONDS;
	drain->waits[WAIT_STOP] = (struct pollfd){ context->target.signals->stop_fd, POLLIN };
	drain->waits[WAIT_CHILD] = (struct pollfd){ context->target.signals->child_fd, POLLIN };
	drain->waits[WAIT_PUMP_ALARM] =
		(struct pollfd){ context->pumps.threads.count ? context->pumps.alarm_fd : -1, POLLIN };
	for (size_t i = 0; i < counters->rings.count; i++)
		drain->waits[WAIT_FIRST_RING + i] = (struct pollfd){ counters->rings.items[i].fd, POLLIN };

	struct error *error = run(drain, &context->target);

	counters_stop(counters);
	return error ? error : finish(drain);
}
