#include "record/managed/readers.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "record/system/priority.h"

enum {
	/* From a sample to the switch. A reader that has not preempted by then has let the thread run on. */
	MAX_LIKELY_DELAY = 50000,
	/* A real-time reader comes before any user code, but a long system call or a hypervisor can delay it.
	 */
	MAX_CERTAIN_DELAY = 10000000,
	MAX_CANDIDATES = 32,
	/* Every sample starts with these words, and every other record ends in the last four. */
	SAMPLE_ID = 0,
	SAMPLE_TASK = 2,
	SAMPLE_TIME,
	STAMP_TASK = 0,
	STAMP_TIME,
	HEAD_WORDS = 4
};

/* A sample whose thread has not been seen to run since. */
struct candidate {
	uint64_t position, id, time;
	int32_t pid, tid;
	uint16_t size;
	uint64_t switched; /* when the thread left the CPU; or 0 */
	bool was_preempted;
};

struct reader_thread {
	const struct readers *readers;
	struct event_sets *sets;
	const struct cpu_ring *ring;
	pthread_t thread;
	bool is_real_time;
	uint64_t position;
	struct walker walker;
	size_t candidate_count;
	struct candidate candidates[MAX_CANDIDATES];
	struct ring_scratch scratch;

	pthread_mutex_t lock;
	managed_readings readings;
};

struct record_head {
	struct perf_event_header header;
	uint64_t words[HEAD_WORDS];
};

static void note_switch(struct reader_thread *reader, const struct record_head *head)
{
	int32_t tid = (int32_t)(head->words[STAMP_TASK] >> 32);
	size_t kept = 0;

	for (size_t i = 0; i < reader->candidate_count; i++) {
		struct candidate *candidate = &reader->candidates[i];

		if (candidate->tid == tid && !(head->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
			continue;
		if (candidate->tid == tid && !candidate->switched) {
			candidate->switched = head->words[STAMP_TIME];
			candidate->was_preempted = head->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		}
		reader->candidates[kept++] = *candidate;
	}
	reader->candidate_count = kept;
}

static void note_sample(struct reader_thread *reader, const struct record_head *head)
{
	if (event_sets_own_event(reader->sets, head->words[SAMPLE_ID]))
		return;
	if (reader->candidate_count == MAX_CANDIDATES)
		memmove(reader->candidates, reader->candidates + 1,
			--reader->candidate_count * sizeof(*reader->candidates));
	reader->candidates[reader->candidate_count++] =
		(struct candidate){ reader->position,
				    head->words[SAMPLE_ID],
				    head->words[SAMPLE_TIME],
				    (int32_t)head->words[SAMPLE_TASK],
				    (int32_t)(head->words[SAMPLE_TASK] >> 32),
				    head->header.size };
}

/* What the drain has passed may be overwritten, and what was read of that is dropped. */
static void scan(struct reader_thread *reader)
{
	const struct ring *ring = &reader->ring->ring;
	uint64_t end = ring_head(ring);
	struct record_head head;

	reader->candidate_count = 0;
	if (!ring_still_holds(ring, reader->position))
		reader->position = ring_tail(ring);
	for (; reader->position < end; reader->position += head.header.size) {
		ring_peek(ring, reader->position, &head, sizeof(head));
		if (head.header.size < RECORD_HEADER_SIZE || !ring_still_holds(ring, reader->position)) {
			reader->candidate_count = 0;
			reader->position = end;
			return;
		}
		if (head.header.type == PERF_RECORD_SAMPLE) {
			note_sample(reader, &head);
		} else if (head.header.type == PERF_RECORD_SWITCH) {
			note_switch(reader, &head);
		} else if (head.header.type == PERF_RECORD_LOST) {
			reader->candidate_count = 0;
		}
	}
}

/* A thread that left the CPU by itself has run on, unless it was in the kernel already. */
static bool stopped_in_time(const struct reader_thread *reader, const struct candidate *candidate,
			    const struct sample *sample)
{
	uint64_t delay = candidate->switched - candidate->time;

	if (event_is_off_cpu(sample->event))
		return !candidate->was_preempted;
	if (!candidate->was_preempted)
		return sample->mode != PERF_RECORD_MISC_USER && delay <= MAX_LIKELY_DELAY;
	return delay <= (reader->is_real_time ? MAX_CERTAIN_DELAY : MAX_LIKELY_DELAY);
}

static struct managed_reading *read_frames(struct reader_thread *reader, const struct candidate *candidate)
{
	const struct ring *ring = &reader->ring->ring;
	struct instances instances = { 0 };
	const struct event *layout =
		event_sets_identify(reader->sets, candidate->id, candidate->pid, &instances);
	struct record record = { ring_view(ring, candidate->position, candidate->size, &reader->scratch),
				 PERF_RECORD_SAMPLE, .size = candidate->size };
	struct sample sample;

	record.misc = record_at(record.bytes, false).misc;
	if (layout && sample_decode(&record, layout, &sample) && stopped_in_time(reader, candidate, &sample))
		return reading_take(&reader->walker, &sample, PERF_MAX_RECORD_SIZE - record.size, &instances);
	instances_release(&instances);
	return NULL;
}

/* The latest sample is the one whose thread waits for this CPU. */
static void read_candidates(struct reader_thread *reader)
{
	for (size_t i = reader->candidate_count; i--;) {
		const struct candidate *candidate = &reader->candidates[i];
		struct managed_reading *reading = candidate->switched ? read_frames(reader, candidate) : NULL;

		if (!reading)
			continue;
		pthread_mutex_lock(&reader->lock);

		bool is_kept = ring_still_holds(&reader->ring->ring, candidate->position) &&
			       vector_push(&reader->readings, reading);

		pthread_mutex_unlock(&reader->lock);
		if (!is_kept)
			reading_destroy(reading);
	}
}

static void *run(void *argument)
{
	struct reader_thread *reader = argument;
	const struct ring *ring = &reader->ring->ring;
	struct pollfd waits[] = { { reader->readers->stop_fd, POLLIN }, { reader->ring->fd, POLLIN } };

	reader->is_real_time = priority_preempt_on(reader->ring->cpu);
	while ((poll(waits, ARRAY_SIZE(waits), -1) >= 0 || errno == EINTR) && !waits[0].revents) {
		scan(reader);
		read_candidates(reader);
		if (ring_head(ring) - ring_tail(ring) >= ring->size / 4)
			eventfd_write(reader->readers->alarm_fd, 1);
	}
	return NULL;
}

static void destroy_reader(struct reader_thread *reader)
{
	vector_for_each(reading, &reader->readings)
		reading_destroy(*reading);
	vector_free(&reader->readings);
	walker_free(&reader->walker);
	free(reader);
}

static struct error *start_reader(struct readers *readers, struct event_sets *sets,
				  const struct cpu_ring *ring)
{
	struct reader_thread *reader = calloc(1, sizeof(*reader));

	TRY_ALLOC(reader);
	reader->readers = readers;
	reader->sets = sets;
	reader->ring = ring;
	reader->position = ring_head(&ring->ring);
	reader->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

	struct error *error = walker_init(&reader->walker, sets->sampling.clock);
	int errnum = error ? 0 : thread_start_signals_blocked(&reader->thread, run, reader);

	if (errnum)
		error = error_with_cure(error_system(errnum, "cannot start a thread for CPU %u", ring->cpu),
					"raise `ulimit -u`");
	if (error)
		destroy_reader(reader);
	else
		readers->threads.items[readers->threads.count++] = reader;
	return error;
}

struct error *readers_start(struct readers *readers, struct event_sets *sets)
{
	const struct counters *counters = &sets->context->counters;
	struct error *error = NULL;

	TRY_ALLOC(vector_reserve(&readers->threads, counters->rings.count));
	readers->stop_fd = eventfd(0, EFD_CLOEXEC);
	readers->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (readers->stop_fd < 0 || readers->alarm_fd < 0)
		error = error_with_cure(error_system(errno, "cannot open a descriptor"), "raise `ulimit -n`");
	for (size_t i = 0; !error && i < counters->rings.count; i++)
		error = start_reader(readers, sets, &counters->rings.items[i]);
	if (error)
		readers_stop(readers);
	return error;
}

struct error *readers_collect(struct readers *readers, managed_readings *readings)
{
	vector_for_each(entry, &readers->threads) {
		struct reader_thread *reader = *entry;

		pthread_mutex_lock(&reader->lock);

		bool fits = vector_reserve(readings, readings->count + reader->readings.count);

		while (fits && reader->readings.count)
			readings->items[readings->count++] = reader->readings.items[--reader->readings.count];
		pthread_mutex_unlock(&reader->lock);
		TRY_ALLOC(fits);
	}
	return NULL;
}

void readers_stop(struct readers *readers)
{
	if (!readers->threads.items)
		return;
	eventfd_write(readers->stop_fd, 1);
	vector_for_each(reader, &readers->threads) {
		pthread_join((*reader)->thread, NULL);
		destroy_reader(*reader);
	}
	vector_free(&readers->threads);
	file_close(&readers->stop_fd);
	file_close(&readers->alarm_fd);
}
