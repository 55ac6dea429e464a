#include "record/drain.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "format/encode.h"
#include "record/stages/dedup.h"
#include "record/stages/gaps.h"
#include "record/stages/text_moves.h"

enum {
	/*
	 * The kernel wakes the reader only when a ring buffer is half full. But files must be read before
	 * they are rebuilt, so the ring buffers are looked at soon after programs start, and ever less often
	 * while none does.
	 */
	WAIT_MILLISECONDS_MIN = 5,
	WAIT_MILLISECONDS_MAX = 80,
	/* A ring buffer that fills fast is looked at before it holds this much, or an eighth of its size. */
	COMFORTABLE_FILL = 2 << 20,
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
	WAIT_SINK_NOTIFIER,
	WAIT_FIRST_RING
};

struct drain {
	struct counters *counters;
	struct identities *identities;
	struct record_sink sink;
	struct drain_totals *totals;
	size_t time_in_sample, time_from_end; /* all events share one layout */
	uint64_t round_start, round_bytes, loss_due;
	int wait;
	struct dedup dedup;
	struct gaps gaps;
	struct text_moves moves;
	/*
	 * Of the ring buffer at hand: the last time before which it cannot have dropped a mapping, and its
	 * room.
	 */
	uint64_t safe_time;
	int64_t safe_room;
	struct ring_scratch scratch;
	struct pollfd waits[];
};

static void count_sample(struct drain_totals *totals, uint64_t time)
{
	totals->samples++;
	drain_totals_cover(totals, time);
}

static uint64_t word_at(const struct perf_event_header *record, size_t offset)
{
	struct cursor cursor = cursor_over(record, record->size, false);

	cursor_bytes(&cursor, offset);
	return cursor_u64(&cursor);
}

static void observe_sample(struct drain *drain, const struct perf_event_header *record, uint64_t time)
{
	uint32_t pid = load_u32((const uint8_t *)record + drain->time_in_sample - 8, false);

	count_sample(drain->totals, time);
	gaps_note_sample(&drain->gaps, (int32_t)pid, time);
	if (drain->identities && drain->identities->copier)
		copier_note_sample(drain->identities->copier, pid);
}

static struct error *observe(struct drain *drain, const struct perf_event_header *record)
{
	uint64_t time =
		word_at(record, record->type == PERF_RECORD_SAMPLE ? drain->time_in_sample
								   : record->size - drain->time_from_end);

	if (drain->safe_room >= 0)
		drain->safe_time = time;
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
		gaps_note_task(&drain->gaps, record, time);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		observe_sample(drain, record, time);
		break;
	case PERF_RECORD_LOST:
		drain->totals->lost += word_at(record, sizeof(*record) + sizeof(uint64_t));
		break;
	case PERF_RECORD_LOST_SAMPLES:
		drain->totals->dropped += word_at(record, sizeof(*record));
		break;
	case PERF_RECORD_THROTTLE:
		drain->totals->throttles++;
		break;
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		TRY(text_moves_observe(&drain->moves,
				       &(struct record){ .bytes = (const void *)record,
							 .type = record->type,
							 .misc = record->misc,
							 .size = record->size },
				       time));
		if (drain->identities)
			return identities_observe(drain->identities, record, time);
		break;
	default:
		break;
	}
	return NULL;
}

static struct error *pass_on(struct drain *drain, const void *records, size_t size)
{
	drain->round_bytes += size;
	return size ? sink_take(&drain->sink, records, size) : NULL;
}

static struct error *visit_run(void *context, const uint8_t *bytes, size_t size, size_t *used)
{
	struct drain *drain = context;
	size_t at = 0, kept_from = 0;

	while (size - at >= sizeof(struct perf_event_header)) {
		const struct perf_event_header *record = (const void *)(bytes + at);

		if (record->size < sizeof(*record) || record->size > size - at)
			break;
		if (dedup_is_duplicate(&drain->dedup, record)) {
			TRY(pass_on(drain, bytes + kept_from, at - kept_from));
			kept_from = at + record->size;
		} else {
			TRY(observe(drain, record));
		}
		at += record->size;
		drain->safe_room -= record->size;
	}
	*used = at;
	return pass_on(drain, bytes + kept_from, at - kept_from);
}

static void adapt_wait(struct drain *drain)
{
	uint64_t comfortable = min_u64(drain->counters->rings.items[0].ring.size / 8, COMFORTABLE_FILL),
		 fullest = 0;

	vector_for_each(ring, &drain->counters->rings)
		fullest = max_u64(fullest, ring_used(&ring->ring));
	if (fullest > comfortable)
		drain->wait = (int)max_u64(drain->wait * comfortable / fullest, 1);
	else if (fullest <= comfortable / 2)
		drain->wait = (int)min_u64(drain->wait * 2ULL, WAIT_MILLISECONDS_MAX);
}

/* Takes records that the recorder made as if a ring buffer had them, and empties the buffer. */
static struct error *take_own(struct drain *drain, struct buffer *records)
{
	size_t size = records->size, used;

	records->size = 0;
	return size ? visit_run(drain, (const uint8_t *)records->bytes, size, &used) : NULL;
}

static struct error *empty_rings(struct drain *drain)
{
	vector_for_each(ring, &drain->counters->rings) {
		drain->safe_room = (int64_t)ring_safe_fill(&ring->ring);
		TRY(ring_drain(&ring->ring, &drain->scratch, visit_run, drain));
		if (ring->ring.was_full)
			gaps_note_full_ring(&drain->gaps, drain->safe_time);
	}
	TRY(text_moves_settle(&drain->moves, drain->gaps.stamp));
	TRY(take_own(drain, &drain->moves.records));
	TRY(gaps_take_snapshots(&drain->gaps));
	return take_own(drain, &drain->gaps.records);
}

static struct error *pass_over_rings(struct drain *drain)
{
	struct identities *identities = drain->identities;

	adapt_wait(drain);
	TRY(empty_rings(drain));
	if (!identities)
		return NULL;
	if (identities->new_mappings.count)
		drain->wait = (int)min_u64(drain->wait, WAIT_MILLISECONDS_MIN);
	TRY(identities_settle(identities));
	TRY(pass_on(drain, identities->records.bytes, identities->records.size));
	identities->records.size = 0;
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
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID), time = clock_now(drain->gaps.clock);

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

static struct error *end_round_if_due(struct drain *drain)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC), lost;

	if (drain->round_bytes && now >= drain->loss_due && has_few_descriptors(drain->counters))
		TRY(write_loss(drain, &lost));
	if (!drain->round_bytes ||
	    (drain->round_bytes < ROUND_BYTES && now - drain->round_start < ROUND_NANOSECONDS))
		return sink_end_pass(&drain->sink);
	drain->round_start = now;
	drain->round_bytes = 0;
	return sink_end_round(&drain->sink);
}

/* While the ring buffers are looked at often anyway, the notifier is not listened for. */
static void update_notifier(struct drain *drain)
{
	struct pollfd *notifier = &drain->waits[WAIT_NOTIFIER];

	if (notifier->revents) {
		exec_notifier_reset(&drain->identities->notifier);
		drain->wait = (int)min_u64(drain->wait, 2);
	}
	*notifier = (struct pollfd){ drain->identities && drain->wait > WAIT_MILLISECONDS_MIN
					     ? exec_notifier_fd(&drain->identities->notifier)
					     : -1,
				     POLLIN };
}

static struct timespec next_wait(const struct drain *drain, const struct target *target)
{
	uint64_t start = drain->counters->start_time;
	uint64_t wait = 1000000ULL *
			target_limit_wait(target, start ? clock_limit_wait(drain->wait, start) : drain->wait);

	if (drain->sink.timeout)
		wait = min_u64(wait, drain->sink.timeout(drain->sink.context));
	return (struct timespec){ .tv_nsec = (long)wait };
}

static struct error *run(struct drain *drain, struct target *target, const struct buffer *synthesizer)
{
	size_t count = WAIT_FIRST_RING + drain->counters->rings.count, used;

	TRY(dedup_prepare(&drain->dedup, drain->counters));
	/* The files of the census are read at once, before their processes can end. */
	if (synthesizer->size) {
		TRY(visit_run(drain, (const uint8_t *)synthesizer->bytes, synthesizer->size, &used));
		TRY(pass_over_rings(drain));
	}
	for (;;) {
		update_notifier(drain);
		struct timespec wait = next_wait(drain, target);

		if (ppoll(drain->waits, count, &wait, NULL) < 0 && errno != EINTR)
			return error_system(errno, "cannot wait for samples");
		if (drain->waits[WAIT_STOP].revents || target_is_over(target) ||
		    (drain->waits[WAIT_CHILD].revents && target_has_ended(target)))
			return NULL;
		if (drain->waits[WAIT_SINK_NOTIFIER].revents)
			exec_notifier_reset(drain->sink.notifier);
		counters_start_if_due(drain->counters);
		TRY(pass_over_rings(drain));
		TRY(end_round_if_due(drain));
	}
}

static struct error *finish(struct drain *drain)
{
	bool crowded = false;
	uint64_t lost;

	vector_for_each(ring, &drain->counters->rings)
		crowded |= ring_used(&ring->ring) >= ring->ring.size / 2;
	TRY(pass_over_rings(drain));
	TRY(write_loss(drain, &lost));

	uint64_t unreported = lost - min_u64(lost, drain->totals->lost);

	if (crowded)
		drain->totals->lost += unreported;
	else
		drain->totals->dropped += unreported;
	return sink_end_round(&drain->sink);
}

struct error *drain_until_end(struct counters *counters, struct target *target,
			      const struct buffer *synthesizer, struct identities *identities,
			      struct record_sink sink, struct drain_totals *totals)
{
	const struct counter *first = counters->events.items, *tracking = counters_tracking(counters);
	size_t identifier = first->attr.sample_type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0;
	CLEANUP(free_pointer)
	struct drain *drain =
		calloc(1, sizeof(*drain) + (WAIT_FIRST_RING + counters->rings.count) * sizeof(struct pollfd));

	TRY_ALLOC(drain);
	drain->counters = counters;
	drain->identities = identities;
	drain->sink = sink;
	drain->totals = totals;
	/* A sample starts: header, [identifier], ip, tid, time. Others end: time, cpu, [identifier]. */
	drain->time_in_sample = 3 * sizeof(uint64_t) + identifier;
	drain->time_from_end = 2 * sizeof(uint64_t) + identifier;
	drain->wait = WAIT_MILLISECONDS_MIN;
	drain->loss_due = clock_now(CLOCK_MONOTONIC) + LOSS_NANOSECONDS;
	drain->gaps.clock = first->attr.clockid;
	drain->gaps.stamp = (struct record_stamp){ .sample_type = tracking->attr.sample_type,
						   .id = tracking->ids.items[0] };
	drain->waits[WAIT_STOP] = (struct pollfd){ target->signals->stop_fd, POLLIN };
	drain->waits[WAIT_CHILD] = (struct pollfd){ target->signals->child_fd, POLLIN };
	drain->waits[WAIT_SINK_NOTIFIER] =
		(struct pollfd){ sink.notifier ? exec_notifier_fd(sink.notifier) : -1, POLLIN };
	for (size_t i = 0; i < counters->rings.count; i++)
		drain->waits[WAIT_FIRST_RING + i] = (struct pollfd){ counters->rings.items[i].fd, POLLIN };

	struct error *error = run(drain, target, synthesizer);

	counters_stop(counters);
	if (!error)
		error = finish(drain);
	dedup_free(&drain->dedup);
	gaps_free(&drain->gaps);
	text_moves_free(&drain->moves);
	return error;
}
