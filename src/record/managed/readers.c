#include "record/managed/readers.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "record/counters/open.h"
#include "record/managed/candidates.h"
#include "record/system/priority.h"

enum {
	ALARMING_INBOX = 2 << 20,
	MAX_INBOX = 32 << 20,
	SPARE_DESCRIPTORS = 128
};

struct watched_ring {
	struct ring ring;
	const uint32_t *load; /* atomic */
	uint64_t position; /* up to which the reader has looked */
};

struct reader_thread {
	const struct readers *readers;
	struct event_sets *sets;
	size_t index; /* of its CPU's ring buffer */
	uint32_t cpu;
	int epoll_fd;
	pthread_t thread;
	bool is_pinned, is_real_time;
	struct wakeup wakeup;
	struct walker walker;
	struct candidates candidates;
	struct ring_scratch scratch;
	struct watched_ring rings[MAX_RING_GROUPS];

	/* These belong to the draining thread. */
	size_t ring_count;
	struct buffer spare_inbox;

	pthread_mutex_t lock; /* guards the rest, and the tails of all ring buffers but the first */
	managed_readings readings;
	struct buffer inbox;
	bool was_full;
};

static struct managed_reading *read_frames(struct reader_thread *reader, const struct watched_ring *watched,
					   const struct candidate *candidate)
{
	struct perf_event_header header = candidate->header;
	struct record record = { ring_view(&watched->ring, candidate->position, header.size,
					   &reader->scratch),
				 header.type, header.misc, header.size };
	struct instances instances = { 0 };
	const struct event *layout =
		event_sets_identify(reader->sets, candidate->id, candidate->pid, &instances);
	struct sample sample;

	if (layout && sample_decode(&record, layout, &sample) &&
	    candidate_stopped_in_time(
		    candidate, &sample, __atomic_load_n(watched->load, __ATOMIC_RELAXED),
		    wakeup_effect_of(&reader->wakeup, candidate->time, candidate->switched)))
		return reading_take(&reader->walker, &sample, PERF_MAX_RECORD_SIZE - record.size, &instances);
	instances_release(&instances);
	return NULL;
}

/* The latest sample is the one whose thread waits for this CPU. */
static void read_samples(struct reader_thread *reader, struct watched_ring *watched)
{
	candidates_find(&reader->candidates, reader->sets, &watched->ring, &watched->position);
	for (size_t i = reader->candidates.count; i--;) {
		const struct candidate *candidate = &reader->candidates.items[i];
		struct managed_reading *reading =
			candidate->switched ? read_frames(reader, watched, candidate) : NULL;

		if (!reading)
			continue;
		pthread_mutex_lock(&reader->lock);

		bool is_kept = ring_still_holds(&watched->ring, candidate->position) &&
			       vector_push(&reader->readings, reading);

		pthread_mutex_unlock(&reader->lock);
		if (!is_kept)
			reading_destroy(reading);
	}
}

/* The caller has the lock. */
static void move_to_inbox(struct reader_thread *reader, const struct ring *ring)
{
	uint64_t tail = ring_tail(ring), size = ring_head(ring) - tail;
	char *room = size && reader->inbox.size < MAX_INBOX ? buffer_reserve(&reader->inbox, size) : NULL;

	reader->was_full |= size > ring_safe_fill(ring);
	if (!room)
		return;
	ring_peek(ring, tail, room, size);
	reader->inbox.size += size;
	ring_set_tail(ring, tail + size);
}

static bool needs_drain(struct reader_thread *reader, const struct watched_ring *watched)
{
	const struct ring *ring = &watched->ring;
	uint64_t used = ring_head(ring) - ring_tail(ring);

	if (watched == reader->rings)
		return used >= ring->size / 4 && !pumps_wake(&reader->sets->context->pumps, reader->index);
	if (used < ring->size / 8)
		return false;
	pthread_mutex_lock(&reader->lock);
	move_to_inbox(reader, ring);

	bool is_filling = reader->inbox.size >= ALARMING_INBOX;

	pthread_mutex_unlock(&reader->lock);
	return is_filling;
}

/* Returns false once the reader is to end. */
static bool serve(struct reader_thread *reader)
{
	struct epoll_event events[MAX_RING_GROUPS + 1];

	wakeup_before_sleep(&reader->wakeup);

	int count = epoll_wait(reader->epoll_fd, events, ARRAY_SIZE(events), -1);

	if (count < 0)
		return errno == EINTR;
	wakeup_after_sleep(&reader->wakeup);
	for (int i = 0; i < count; i++) {
		if (!events[i].data.ptr)
			return false;
		read_samples(reader, events[i].data.ptr);
		if (needs_drain(reader, events[i].data.ptr))
			eventfd_write(reader->readers->alarm_fd, 1);
	}
	return true;
}

static void *run(void *argument)
{
	struct reader_thread *reader = argument;

	pthread_mutex_lock(&reader->lock);
	if (!reader->is_real_time)
		priority_shorten_slice();
	reader->wakeup = wakeup_open(reader->sets->sampling.clock, reader->is_pinned, reader->is_real_time);
	pthread_mutex_unlock(&reader->lock);
	while (serve(reader))
		;
	wakeup_close(&reader->wakeup);
	return NULL;
}

static struct error *watch(const struct reader_thread *reader, int fd, struct watched_ring *watched)
{
	if (reader->epoll_fd < 0 ||
	    epoll_ctl(reader->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { watched } }))
		return error_with_cure(
			error_system(errno, "cannot wait for the samples of CPU %u", reader->cpu),
			"raise `ulimit -Hn`");
	return NULL;
}

static void destroy_reader(struct reader_thread *reader)
{
	vector_for_each(reading, &reader->readings)
		reading_destroy(*reading);
	vector_free(&reader->readings);
	buffer_free(&reader->inbox);
	buffer_free(&reader->spare_inbox);
	walker_free(&reader->walker);
	file_close(&reader->epoll_fd);
	free(reader);
}

/* The thread does not pin itself: it might get to that only after readers_stop() has let it go. */
static struct error *start_thread(struct reader_thread *reader)
{
	TRY(watch(reader, reader->readers->stop_fd, NULL));
	TRY(walker_init(&reader->walker, reader->sets->sampling.clock));
	pthread_mutex_lock(&reader->lock);

	int errnum = thread_start_signals_blocked(&reader->thread, run, reader);

	reader->is_pinned = !errnum && priority_pin(reader->thread, reader->cpu);
	reader->is_real_time = reader->is_pinned && priority_make_real_time(reader->thread);
	pthread_mutex_unlock(&reader->lock);
	if (errnum)
		return error_with_cure(error_system(errnum, "cannot start a thread for CPU %u", reader->cpu),
				       "raise `ulimit -u`");
	return NULL;
}

static struct error *start_reader(struct readers *readers, struct event_sets *sets, uint32_t cpu)
{
	struct reader_thread *reader = calloc(1, sizeof(*reader));

	TRY_ALLOC(reader);
	reader->readers = readers;
	reader->sets = sets;
	reader->index = readers->threads.count;
	reader->cpu = cpu;
	reader->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	reader->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	struct error *error = start_thread(reader);

	if (error)
		destroy_reader(reader);
	else
		readers->threads.items[readers->threads.count++] = reader;
	return error;
}

static struct error *start_readers(struct readers *readers, struct event_sets *sets)
{
	const cpu_rings *rings = &sets->context->counters.rings;
	struct error *error = NULL;

	TRY_ALLOC(vector_reserve(&readers->threads, rings->count));
	descriptor_limit_allows(vector_last(rings)->fd + 3 * rings->count + SPARE_DESCRIPTORS);
	readers->stop_fd = eventfd(0, EFD_CLOEXEC);
	readers->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (readers->stop_fd < 0 || readers->alarm_fd < 0)
		error = error_with_cure(error_system(errno, "cannot open a descriptor"),
					"raise `ulimit -Hn`");
	for (size_t i = 0; !error && i < rings->count; i++)
		error = start_reader(readers, sets, rings->items[i].cpu);
	if (error)
		readers_stop(readers);
	return error;
}

struct error *readers_update(struct readers *readers, struct event_sets *sets)
{
	const struct ring_groups *groups = &sets->groups;

	TRY(readers->threads.count ? NULL : start_readers(readers, sets));
	for (; readers->watched < groups->rings.count; readers->watched++) {
		const struct cpu_ring *ring = &groups->rings.items[readers->watched];
		struct reader_thread *reader =
			readers->threads.items[readers->watched % readers->threads.count];
		struct watched_ring *watched = &reader->rings[reader->ring_count];

		*watched = (struct watched_ring){ ring->ring, &groups->loads.of[reader->ring_count],
						  ring_head(&ring->ring) };
		TRY(watch(reader, ring->fd, watched));
		reader->ring_count++;
	}
	return NULL;
}

struct error *readers_take_records(struct readers *readers, struct buffer *records, bool *was_full)
{
	vector_for_each(entry, &readers->threads) {
		struct reader_thread *reader = *entry;

		if (reader->ring_count < 2)
			continue;
		pthread_mutex_lock(&reader->lock);
		for (size_t i = 1; i < reader->ring_count; i++)
			move_to_inbox(reader, &reader->rings[i].ring);

		/* The reader must not wait for a long copy, so it gets the spare inbox. */
		struct buffer full = reader->inbox;

		reader->inbox = reader->spare_inbox;
		*was_full |= reader->was_full;
		reader->was_full = false;
		pthread_mutex_unlock(&reader->lock);
		buffer_append(records, full.bytes, full.size);
		full.size = 0;
		reader->spare_inbox = full;
		TRY_ALLOC(!full.failed && !records->failed);
	}
	return NULL;
}

struct error *readers_take_readings(struct readers *readers, managed_readings *readings)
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

bool readers_miss_cpu(const struct readers *readers, uint32_t cpu)
{
	vector_for_each(reader, &readers->threads)
		if ((*reader)->cpu == cpu)
			return !(*reader)->is_pinned;
	return false;
}

void readers_stop(struct readers *readers)
{
	if (!readers->threads.items)
		return;
	vector_for_each(reader, &readers->threads)
		priority_let_run((*reader)->thread);
	eventfd_write(readers->stop_fd, 1);
	vector_for_each(reader, &readers->threads) {
		pthread_join((*reader)->thread, NULL);
		destroy_reader(*reader);
	}
	vector_free(&readers->threads);
	file_close(&readers->stop_fd);
	file_close(&readers->alarm_fd);
}
