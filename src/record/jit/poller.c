/*
 * A process can end before the poller hears of it: within a few milliseconds of an exec, or within the
 * drain's longest wait otherwise. Its files are then found only if its parent's mounts lead to them, and its
 * map only under its outer pid.
 */
#include "record/jit/poller.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/jit/file.h"
#include "timeline/object.h"

/* The times are in nanoseconds. */
enum {
	/* The time between polls is the error of a map's times. It grows while no map does. */
	MIN_PAUSE = 1000000,
	MAX_PAUSE = 16000000,
	IDLE_PER_PAUSE = 64,
	/*
	 * A pause is this multiple of the CPU time of a poll, so that the poller does not crowd out many
	 * targets.
	 */
	PAUSE_PER_WORK = 4,
	REFRESH_PAUSE = 250000000,
	/*
	 * The record of an exit can be lost. Until it comes, the record of an earlier fork can still come
	 * too.
	 */
	EXIT_TIMEOUT = 1000000000
};

/* A forked child may append to its parent's dump, and outlive the parent. */
struct polled_dump {
	struct jit_file file;
	size_t writers;
};

struct polled_process {
	struct jit_process handles;
	uint64_t born, jit_since;
	uint64_t last_event, last_refresh, last_seen;
	uint64_t main_thread_ended;
	struct jit_file map; /* its `fd` is -1 while there is none */
	struct stat refused_map;
	VECTOR(struct polled_dump *) dumps;
	bool has_own_dump;
};

static uint64_t now(const struct jit_poller *poller)
{
	return clock_now(poller->queue.clock);
}

static void note_refusal(struct jit_poller *poller, struct error *error)
{
	if (error)
		notes_add_error(&poller->queue.notes,
				error_with_cure(error, "the JIT code that it lists will have no names"));
}

static struct error *start_file(struct jit_file *file, const struct polled_process *process, const char *path,
				const struct stat *status)
{
	file->source.pid = process->handles.pid;
	file->source.born = process->born;
	file->source.device = status->st_dev;
	file->source.inode = status->st_ino;
	file->path = strdup(path);
	TRY_ALLOC(file->path);
	return NULL;
}

static struct error *end_file(struct jit_poller *poller, struct jit_file *file, struct jit_process *writer,
			      uint64_t time, bool writers_ended)
{
	struct error *error = file->fd < 0 ? NULL : jit_file_poll(file, writer, time, &poller->queue);

	if (file->is_announced)
		jit_queue_end_source(&poller->queue, file->source.number,
				     !error && writers_ended && !file->is_cut);
	jit_file_close(file);
	return error;
}

/* File times are cut to the timer's tick. The wall clock is read first, so that a pause ages no file. */
static bool predates(const struct jit_poller *poller, const struct stat *status, uint64_t born)
{
	uint64_t wall_time = clock_now(CLOCK_REALTIME);
	uint64_t age = now(poller) - born + 2 * clock_resolution(CLOCK_REALTIME_COARSE);

	return born && file_modified(status) + age < wall_time;
}

static struct error *open_map(struct jit_poller *poller, struct polled_process *process)
{
	struct jit_file *map = &process->map;
	uint64_t earliest = map->last_growth ? map->last_growth : process->born;
	char path[PERF_MAP_PATH_SIZE];
	struct stat status;

	TRY(end_file(poller, map, &process->handles, now(poller), false));
	jit_process_refresh(&process->handles);
	note_refusal(poller, jit_process_open_map(&process->handles, &map->fd, &status));
	if (map->fd < 0)
		return NULL;
	map->source = (struct jit_source_chunk){ .kind = JIT_SOURCE_MAP, .since = process->jit_since };
	map->earliest = earliest;
	perf_map_path(process->handles.inner_pid, path);
	TRY(start_file(map, process, path, &status));
	return predates(poller, &status, process->born) ? jit_file_skip_stale(map, &status) : NULL;
}

/* Opens the map when it appears, or when another file takes its place. */
static struct error *find_map(struct jit_poller *poller, struct polled_process *process)
{
	const struct jit_source_chunk *open = &process->map.source;
	const struct stat *refused = &process->refused_map;
	struct stat status;

	if (!jit_process_find_map(&process->handles, &status) ||
	    (status.st_dev == open->device && status.st_ino == open->inode) ||
	    (status.st_ino == refused->st_ino && status.st_uid == refused->st_uid &&
	     status.st_mode == refused->st_mode))
		return NULL;
	TRY(open_map(poller, process));
	process->refused_map = process->map.fd < 0 ? status : (struct stat){ 0 };
	return NULL;
}

static struct error *open_dump(struct jit_poller *poller, struct polled_process *process,
			       const struct jit_event *event)
{
	CLEANUP(file_close) int fd = -1;
	struct stat status;

	jit_process_refresh(&process->handles);
	note_refusal(poller, jit_process_open_dump(&process->handles, &event->marker, &fd, &status));
	if (fd < 0)
		return NULL;
	vector_for_each(known, &process->dumps)
		if ((*known)->file.source.device == status.st_dev &&
		    (*known)->file.source.inode == status.st_ino)
			return NULL;
	TRY_ALLOC(vector_reserve(&poller->dumps, poller->dumps.count + 1) &&
		  vector_reserve(&process->dumps, process->dumps.count + 1));

	struct polled_dump *dump = malloc(sizeof(*dump));

	TRY_ALLOC(dump);
	*dump = (struct polled_dump){ { fd, { .kind = JIT_SOURCE_DUMP, .since = event->time } }, 1 };
	fd = -1;
	poller->dumps.items[poller->dumps.count++] = process->dumps.items[process->dumps.count++] = dump;
	process->has_own_dump = true;
	dump->file.backfill.process = &process->handles;
	return start_file(&dump->file, process, event->marker.path, &status);
}

static void destroy_process(struct polled_process *process)
{
	jit_file_close(&process->map);
	jit_process_close(&process->handles);
	vector_free(&process->dumps);
	free(process);
}

/* Polls the files of a process for the last time. The last process in the list takes its index. */
static struct error *end_process(struct jit_poller *poller, size_t index, uint64_t time, bool has_ended)
{
	struct polled_process *process = poller->processes.items[index];
	struct jit_process_chunk complete = { max_u64(time, process->last_event), process->handles.pid,
					      process->handles.inner_pid,
					      has_ended ? JIT_PROCESS_ENDED : JIT_PROCESS_LEFT,
					      process->handles.users[1] };

	TRY(find_map(poller, process));
	TRY(end_file(poller, &process->map, &process->handles, time, has_ended));
	vector_for_each(dump, &process->dumps)
		TRY(--(*dump)->writers ? jit_file_poll(&(*dump)->file, NULL, time, &poller->queue)
				       : end_file(poller, &(*dump)->file, NULL, time, has_ended));
	vector_for_each(dump, &process->dumps)
		if ((*dump)->file.backfill.process == &process->handles)
			(*dump)->file.backfill.process = NULL;
	poller->processes.items[index] = poller->processes.items[--poller->processes.count];
	destroy_process(process);
	return jit_queue_add_process(&poller->queue, complete);
}

/* Returns the count of processes if there is none with that pid. */
static size_t index_of(const struct jit_poller *poller, int32_t pid)
{
	size_t index = 0;

	while (index < poller->processes.count && poller->processes.items[index]->handles.pid != pid)
		index++;
	return index;
}

static void open_handles(struct jit_process *handles, const struct jit_event *event,
			 const struct polled_process *parent)
{
	struct jit_process relative;

	if (parent || !event->parent) {
		jit_process_open(handles, event->pid, parent ? &parent->handles : NULL);
		return;
	}
	jit_process_open(&relative, event->parent, NULL);
	jit_process_open(handles, event->pid, &relative);
	jit_process_close(&relative);
}

static struct error *begin_process(struct jit_poller *poller, const struct jit_event *event)
{
	size_t index = index_of(poller, event->parent);
	const struct polled_process *parent =
		index < poller->processes.count ? poller->processes.items[index] : NULL;

	TRY_ALLOC(vector_reserve(&poller->processes, poller->processes.count + 1));

	struct polled_process *process = malloc(sizeof(*process));

	TRY_ALLOC(process);
	*process =
		(struct polled_process){ .jit_since = event->time, .last_seen = now(poller), .map.fd = -1 };
	open_handles(&process->handles, event, parent);
	process->born = event->born ? event->born : jit_process_birth(&process->handles, poller->queue.clock);
	if (process->born < poller->queue.first_point.time)
		jit_process_find_deleted_map(&process->handles);
	poller->processes.items[poller->processes.count++] = process;
	for (size_t i = 0; parent && event->kind == JIT_EVENT_FORK && i < parent->dumps.count; i++) {
		TRY_ALLOC(vector_push(&process->dumps, parent->dumps.items[i]));
		parent->dumps.items[i]->writers++;
	}
	return jit_queue_add_process(&poller->queue,
				     (struct jit_process_chunk){ event->time, event->pid,
								 process->handles.inner_pid, JIT_PROCESS_SEEN,
								 process->handles.users[1] });
}

static struct error *take_event(struct jit_poller *poller, const struct jit_event *event)
{
	size_t index = index_of(poller, event->pid);

	if (index < poller->processes.count && poller->processes.items[index]->main_thread_ended &&
	    poller->processes.items[index]->main_thread_ended <= event->born) {
		TRY(end_process(poller, index, event->born - 1, true));
		index = poller->processes.count;
	}
	if (index == poller->processes.count &&
	    (event->kind == JIT_EVENT_EXEC || event->kind == JIT_EVENT_EXIT))
		return NULL;
	if (index == poller->processes.count)
		TRY(begin_process(poller, event));

	struct polled_process *process = poller->processes.items[index];

	process->last_event = max_u64(process->last_event, event->time);
	process->born = event->born ? event->born : process->born;
	if (event->kind == JIT_EVENT_JIT_MEMORY)
		process->jit_since = event->time;
	if (event->kind == JIT_EVENT_MARKER)
		return open_dump(poller, process, event);
	if (event->kind == JIT_EVENT_EXIT)
		process->main_thread_ended = event->time;
	if (event->kind != JIT_EVENT_EXEC)
		return NULL;
	/*
	 * The next program may go on with the same files. If there are none, polling ends until it needs any.
	 */
	TRY(find_map(poller, process));
	if (!process->has_own_dump && process->map.fd < 0)
		return end_process(poller, index, event->time, true);
	process->main_thread_ended = 0;
	process->handles.regions.count = 0;
	jit_process_refresh(&process->handles);
	return NULL;
}

static bool is_over(const struct polled_process *process)
{
	return jit_process_threads(&process->handles) <= (process->main_thread_ended != 0);
}

static struct error *poll_process(struct jit_poller *poller, size_t index, uint64_t time)
{
	struct polled_process *process = poller->processes.items[index];
	bool refreshes = time - process->last_refresh >= REFRESH_PAUSE;

	if (refreshes || process->main_thread_ended) {
		if (!is_over(process))
			process->last_seen = time;
		else if (process->main_thread_ended || time - process->last_seen >= EXIT_TIMEOUT)
			return end_process(poller, index, now(poller), true);
	}
	if (refreshes) {
		process->last_refresh = time;
		jit_process_refresh(&process->handles);
	}
	TRY(find_map(poller, process));
	if (process->map.fd < 0)
		return NULL;
	TRY(jit_file_poll(&process->map, &process->handles, 0, &poller->queue));
	poller->last_map_growth = max_u64(poller->last_map_growth, process->map.last_growth);
	return NULL;
}

static void destroy_dump(struct polled_dump *dump)
{
	jit_file_close(&dump->file);
	free(dump);
}

/* Sets `*pause` to the time until the next round of polls. */
static struct error *poll_all(struct jit_poller *poller, uint64_t *pause)
{
	uint64_t start = now(poller), work = clock_now(CLOCK_THREAD_CPUTIME_ID);
	bool is_behind = false;

	for (size_t i = poller->processes.count; i--;)
		TRY(poll_process(poller, i, start));
	work = clock_now(CLOCK_THREAD_CPUTIME_ID) - work;
	for (size_t i = poller->dumps.count; i--;) {
		struct polled_dump *dump = poller->dumps.items[i];

		if (dump->writers) {
			TRY(jit_file_poll(&dump->file, NULL, 0, &poller->queue));
			is_behind |= dump->file.is_behind;
		} else {
			poller->dumps.items[i] = poller->dumps.items[--poller->dumps.count];
			destroy_dump(dump);
		}
	}
	*pause = min_u64((now(poller) - poller->last_map_growth) / IDLE_PER_PAUSE, MAX_PAUSE);
	*pause = max_u64(max_u64(*pause, MIN_PAUSE), min_u64(work * PAUSE_PER_WORK, REFRESH_PAUSE));
	*pause = is_behind ? 0 : *pause;
	return poller->dumps.count ? jit_queue_add_clock_point(&poller->queue) : NULL;
}

/* Returns false if these events are the last. */
static bool wait_for_events(struct jit_poller *poller, uint64_t pause, jit_event_list *events)
{
	struct jit_queue *queue = &poller->queue;
	uint64_t end = clock_now(CLOCK_MONOTONIC) + pause;
	struct timespec deadline = timespec_from(end);
	jit_event_list spent = *events;

	pthread_mutex_lock(&queue->lock);
	while (!poller->posted.count && !poller->stopping && !poller->flush_requested &&
	       !(poller->processes.count
			 ? pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline)
			 : pthread_cond_wait(&queue->changed, &queue->lock)))
		;
	*events = poller->posted;
	poller->posted = spent;
	poller->posted.count = 0;
	queue->is_flushing = poller->flush_requested;
	poller->flush_requested = false;

	bool goes_on = !poller->stopping;

	pthread_mutex_unlock(&queue->lock);
	return goes_on;
}

static struct error *poll_until_stopped(struct jit_poller *poller)
{
	CLEANUP(vector_cleanup) jit_event_list events = { 0 };
	uint64_t pause = 0;

	for (bool goes_on = true; goes_on;) {
		goes_on = wait_for_events(poller, pause, &events);
		vector_for_each(item, &events)
			TRY(take_event(poller, item));
		TRY(poll_all(poller, &pause));
	}
	for (size_t i = poller->processes.count; i--;)
		TRY(end_process(poller, i, now(poller), is_over(poller->processes.items[i])));
	return NULL;
}

void *jit_poller_run(void *context)
{
	struct jit_poller *poller = context;
	struct error *error = poll_until_stopped(poller);

	if (error)
		notes_add_error(
			&poller->queue.notes,
			error_with_cure(error, "JIT code that was made after that will have no names"));
	jit_queue_close(&poller->queue);
	return NULL;
}

struct error *jit_poller_post(struct jit_poller *poller, jit_event_list *events)
{
	bool has_room = true;

	pthread_mutex_lock(&poller->queue.lock);
	vector_for_each(item, events)
		has_room &= poller->queue.closed || vector_push(&poller->posted, *item);
	pthread_cond_broadcast(&poller->queue.changed);
	pthread_mutex_unlock(&poller->queue.lock);
	events->count = 0;
	TRY_ALLOC(has_room);
	return NULL;
}

void jit_poller_flush(struct jit_poller *poller)
{
	pthread_mutex_lock(&poller->queue.lock);
	poller->flush_requested = true;
	pthread_cond_broadcast(&poller->queue.changed);
	pthread_mutex_unlock(&poller->queue.lock);
}

void jit_poller_stop(struct jit_poller *poller)
{
	pthread_mutex_lock(&poller->queue.lock);
	poller->stopping = true;
	pthread_cond_broadcast(&poller->queue.changed);
	pthread_mutex_unlock(&poller->queue.lock);
}

void jit_poller_free(struct jit_poller *poller)
{
	vector_for_each(process, &poller->processes)
		destroy_process(*process);
	vector_for_each(dump, &poller->dumps)
		destroy_dump(*dump);
	vector_free(&poller->processes);
	vector_free(&poller->dumps);
	vector_free(&poller->posted);
	jit_queue_free(&poller->queue);
}
