#include "record/jit/watcher.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/jit/file.h"

/* In nanoseconds. */
enum {
	/* The time between looks is the error of a map's stamps. It grows with the time since a map did. */
	SHORTEST_PAUSE = 1000000,
	LONGEST_PAUSE = 16000000,
	CALM_PER_PAUSE = 64,
	/* Of the time that a round of looks took: with many processes, the watcher must not crowd them out.
	 */
	PAUSE_PER_WORK = 4,
	REFRESH_PAUSE = 250000000,
	/* The record of an exit can be lost. Until it comes, so can that of a fork that went before it. */
	PATIENCE_FOR_EXIT = 1000000000
};

/* A forked child may append to its parent's dump, and outlive the parent. */
struct watched_dump {
	struct jit_file file;
	size_t writers;
};

struct watched_process {
	struct jit_process handles;
	uint64_t born, jit_since;
	uint64_t last_news, last_refresh, last_seen;
	uint64_t main_thread_ended;
	struct jit_file map; /* its `fd` is -1 while there is none */
	struct stat refused_map;
	VECTOR(struct watched_dump *) dumps;
	bool has_own_dump;
};

static uint64_t now(const struct jit_watcher *watcher)
{
	return clock_now(watcher->outbox.clock);
}

static void note_refusal(struct jit_watcher *watcher, struct error *error)
{
	if (error)
		notes_add_error(&watcher->outbox.notes,
				error_with_cure(error, "the JIT code that it lists will have no names"));
}

static struct error *start_file(struct jit_file *file, const struct watched_process *process,
				const char *path, const struct stat *status)
{
	file->source.pid = process->handles.pid;
	file->source.born = process->born;
	file->source.device = status->st_dev;
	file->source.inode = status->st_ino;
	file->path = strdup(path);
	TRY_ALLOC(file->path);
	return NULL;
}

static struct error *end_file(struct jit_watcher *watcher, struct jit_file *file, struct jit_process *writer,
			      uint64_t time, bool writers_ended)
{
	struct error *error = file->fd < 0 ? NULL : jit_file_look(file, writer, time, &watcher->outbox);

	if (file->is_announced)
		jit_outbox_end_source(&watcher->outbox, file->source.number,
				      !error && writers_ended && !file->is_cut);
	jit_file_close(file);
	return error;
}

/* File times are cut to the timer's tick. The wall clock is read first, so that a pause ages no file. */
static bool predates(const struct jit_watcher *watcher, const struct stat *status, uint64_t born)
{
	uint64_t wall_time = clock_now(CLOCK_REALTIME);
	uint64_t age = now(watcher) - born + 2 * clock_resolution(CLOCK_REALTIME_COARSE);

	return born && file_modified(status) + age < wall_time;
}

static struct error *open_map(struct jit_watcher *watcher, struct watched_process *process)
{
	struct jit_file *map = &process->map;
	uint64_t earliest = map->last_growth ? map->last_growth : process->born;
	char path[JIT_MAP_PATH_SIZE];
	struct stat status;

	TRY(end_file(watcher, map, &process->handles, now(watcher), false));
	jit_process_refresh(&process->handles);
	note_refusal(watcher, jit_process_open_map(&process->handles, &map->fd, &status));
	if (map->fd < 0)
		return NULL;
	map->source = (struct jit_source_chunk){ .kind = JIT_SOURCE_MAP, .since = process->jit_since };
	map->earliest = earliest;
	jit_process_map_path(&process->handles, path);
	TRY(start_file(map, process, path, &status));
	return predates(watcher, &status, process->born) ? jit_file_skip_stale(map, &status) : NULL;
}

/* Opens the map when it appears, or when another file takes its place. */
static struct error *find_map(struct jit_watcher *watcher, struct watched_process *process)
{
	const struct jit_source_chunk *open = &process->map.source;
	const struct stat *refused = &process->refused_map;
	struct stat status;

	if (!jit_process_find_map(&process->handles, &status) ||
	    (status.st_dev == open->device && status.st_ino == open->inode) ||
	    (status.st_ino == refused->st_ino && status.st_uid == refused->st_uid &&
	     status.st_mode == refused->st_mode))
		return NULL;
	TRY(open_map(watcher, process));
	process->refused_map = process->map.fd < 0 ? status : (struct stat){ 0 };
	return NULL;
}

static struct error *open_dump(struct jit_watcher *watcher, struct watched_process *process,
			       const struct jit_news *news)
{
	CLEANUP(file_close) int fd = -1;
	struct stat status;

	jit_process_refresh(&process->handles);
	note_refusal(watcher, jit_process_open_dump(&process->handles, &news->marker, &fd, &status));
	if (fd < 0)
		return NULL;
	vector_for_each(known, &process->dumps)
		if ((*known)->file.source.device == status.st_dev &&
		    (*known)->file.source.inode == status.st_ino)
			return NULL;
	TRY_ALLOC(vector_reserve(&watcher->dumps, watcher->dumps.count + 1) &&
		  vector_reserve(&process->dumps, process->dumps.count + 1));

	struct watched_dump *dump = malloc(sizeof(*dump));

	TRY_ALLOC(dump);
	*dump = (struct watched_dump){ { fd, { .kind = JIT_SOURCE_DUMP, .since = news->time } }, 1 };
	fd = -1;
	watcher->dumps.items[watcher->dumps.count++] = process->dumps.items[process->dumps.count++] = dump;
	process->has_own_dump = true;
	dump->file.blanks.process = &process->handles;
	return start_file(&dump->file, process, news->marker.path, &status);
}

static void destroy_process(struct watched_process *process)
{
	jit_file_close(&process->map);
	jit_process_close(&process->handles);
	vector_free(&process->dumps);
	free(process);
}

/* Takes the last look at its files. The last process in the list takes its place. */
static struct error *end_process(struct jit_watcher *watcher, size_t index, uint64_t time, bool has_ended)
{
	struct watched_process *process = watcher->processes.items[index];
	struct jit_process_chunk complete = { max_u64(time, process->last_news), process->handles.pid,
					      process->handles.inner_pid,
					      has_ended ? JIT_PROCESS_ENDED : JIT_PROCESS_LEFT,
					      process->handles.users[1] };

	TRY(find_map(watcher, process));
	TRY(end_file(watcher, &process->map, &process->handles, time, has_ended));
	vector_for_each(dump, &process->dumps)
		TRY(--(*dump)->writers ? jit_file_look(&(*dump)->file, NULL, time, &watcher->outbox)
				       : end_file(watcher, &(*dump)->file, NULL, time, has_ended));
	vector_for_each(dump, &process->dumps)
		if ((*dump)->file.blanks.process == &process->handles)
			(*dump)->file.blanks.process = NULL;
	watcher->processes.items[index] = watcher->processes.items[--watcher->processes.count];
	destroy_process(process);
	return jit_outbox_add_process(&watcher->outbox, complete);
}

/* The count of processes if there is none with that pid. */
static size_t index_of(const struct jit_watcher *watcher, int32_t pid)
{
	size_t index = 0;

	while (index < watcher->processes.count && watcher->processes.items[index]->handles.pid != pid)
		index++;
	return index;
}

static void open_handles(struct jit_process *handles, const struct jit_news *news,
			 const struct watched_process *parent)
{
	struct jit_process unwatched;

	if (parent || !news->parent) {
		jit_process_open(handles, news->pid, parent ? &parent->handles : NULL);
		return;
	}
	jit_process_open(&unwatched, news->parent, NULL);
	jit_process_open(handles, news->pid, &unwatched);
	jit_process_close(&unwatched);
}

static struct error *begin_process(struct jit_watcher *watcher, const struct jit_news *news)
{
	size_t index = index_of(watcher, news->parent);
	const struct watched_process *parent =
		index < watcher->processes.count ? watcher->processes.items[index] : NULL;

	TRY_ALLOC(vector_reserve(&watcher->processes, watcher->processes.count + 1));

	struct watched_process *process = malloc(sizeof(*process));

	TRY_ALLOC(process);
	*process =
		(struct watched_process){ .jit_since = news->time, .last_seen = now(watcher), .map.fd = -1 };
	open_handles(&process->handles, news, parent);
	process->born = news->born ? news->born : jit_process_birth(&process->handles, watcher->outbox.clock);
	if (process->born < watcher->outbox.first_point.time)
		jit_process_find_deleted_map(&process->handles);
	watcher->processes.items[watcher->processes.count++] = process;
	for (size_t i = 0; parent && news->kind == NEWS_FORK && i < parent->dumps.count; i++) {
		TRY_ALLOC(vector_push(&process->dumps, parent->dumps.items[i]));
		parent->dumps.items[i]->writers++;
	}
	return jit_outbox_add_process(
		&watcher->outbox,
		(struct jit_process_chunk){ news->time, news->pid, process->handles.inner_pid,
					    JIT_PROCESS_SEEN, process->handles.users[1] });
}

static struct error *take_news(struct jit_watcher *watcher, const struct jit_news *news)
{
	size_t index = index_of(watcher, news->pid);

	if (index < watcher->processes.count && watcher->processes.items[index]->main_thread_ended &&
	    watcher->processes.items[index]->main_thread_ended <= news->born) {
		TRY(end_process(watcher, index, news->born - 1, true));
		index = watcher->processes.count;
	}
	if (index == watcher->processes.count && (news->kind == NEWS_EXEC || news->kind == NEWS_EXIT))
		return NULL;
	if (index == watcher->processes.count)
		TRY(begin_process(watcher, news));

	struct watched_process *process = watcher->processes.items[index];

	process->last_news = max_u64(process->last_news, news->time);
	process->born = news->born ? news->born : process->born;
	if (news->kind == NEWS_JIT_MEMORY)
		process->jit_since = news->time;
	if (news->kind == NEWS_MARKER)
		return open_dump(watcher, process, news);
	if (news->kind == NEWS_EXIT)
		process->main_thread_ended = news->time;
	if (news->kind != NEWS_EXEC)
		return NULL;
	/* The next program may go on with the same files. If there are none, it is watched only if it must
	 * be. */
	TRY(find_map(watcher, process));
	if (!process->has_own_dump && process->map.fd < 0)
		return end_process(watcher, index, news->time, true);
	process->main_thread_ended = 0;
	process->handles.regions.count = 0;
	jit_process_refresh(&process->handles);
	return NULL;
}

static bool is_over(const struct watched_process *process)
{
	return jit_process_threads(&process->handles) <= (process->main_thread_ended != 0);
}

static struct error *look_at_process(struct jit_watcher *watcher, size_t index, uint64_t time)
{
	struct watched_process *process = watcher->processes.items[index];
	bool refreshes = time - process->last_refresh >= REFRESH_PAUSE;

	if (refreshes || process->main_thread_ended) {
		if (!is_over(process))
			process->last_seen = time;
		else if (process->main_thread_ended || time - process->last_seen >= PATIENCE_FOR_EXIT)
			return end_process(watcher, index, now(watcher), true);
	}
	if (refreshes) {
		process->last_refresh = time;
		jit_process_refresh(&process->handles);
	}
	TRY(find_map(watcher, process));
	if (process->map.fd < 0)
		return NULL;
	TRY(jit_file_look(&process->map, &process->handles, 0, &watcher->outbox));
	watcher->last_map_growth = max_u64(watcher->last_map_growth, process->map.last_growth);
	return NULL;
}

static void destroy_dump(struct watched_dump *dump)
{
	jit_file_close(&dump->file);
	free(dump);
}

/* Sets `*pause` to the time until the next round of looks. */
static struct error *look_at_all(struct jit_watcher *watcher, uint64_t *pause)
{
	uint64_t start = now(watcher), work = clock_now(CLOCK_THREAD_CPUTIME_ID);
	bool is_behind = false;

	for (size_t i = watcher->processes.count; i--;)
		TRY(look_at_process(watcher, i, start));
	work = clock_now(CLOCK_THREAD_CPUTIME_ID) - work;
	for (size_t i = watcher->dumps.count; i--;) {
		struct watched_dump *dump = watcher->dumps.items[i];

		if (dump->writers) {
			TRY(jit_file_look(&dump->file, NULL, 0, &watcher->outbox));
			is_behind |= dump->file.is_behind;
		} else {
			watcher->dumps.items[i] = watcher->dumps.items[--watcher->dumps.count];
			destroy_dump(dump);
		}
	}
	*pause = min_u64((now(watcher) - watcher->last_map_growth) / CALM_PER_PAUSE, LONGEST_PAUSE);
	*pause = max_u64(max_u64(*pause, SHORTEST_PAUSE), min_u64(work * PAUSE_PER_WORK, REFRESH_PAUSE));
	*pause = is_behind ? 0 : *pause;
	return watcher->dumps.count ? jit_outbox_add_clock_point(&watcher->outbox) : NULL;
}

/* Returns false if these are the last. */
static bool wait_for_news(struct jit_watcher *watcher, uint64_t pause, jit_news_list *news)
{
	struct jit_outbox *outbox = &watcher->outbox;
	uint64_t end = clock_now(CLOCK_MONOTONIC) + pause;
	struct timespec deadline = timespec_from(end);
	jit_news_list spent = *news;

	pthread_mutex_lock(&outbox->lock);
	while (!watcher->posted.count && !watcher->stopping && !watcher->hurried &&
	       !(watcher->processes.count
			 ? pthread_cond_clockwait(&outbox->changed, &outbox->lock, CLOCK_MONOTONIC, &deadline)
			 : pthread_cond_wait(&outbox->changed, &outbox->lock)))
		;
	*news = watcher->posted;
	watcher->posted = spent;
	watcher->posted.count = 0;
	outbox->is_hurried = watcher->hurried;
	watcher->hurried = false;

	bool goes_on = !watcher->stopping;

	pthread_mutex_unlock(&outbox->lock);
	return goes_on;
}

static struct error *watch(struct jit_watcher *watcher)
{
	CLEANUP(vector_cleanup) jit_news_list news = { 0 };
	uint64_t pause = 0;

	for (bool goes_on = true; goes_on;) {
		goes_on = wait_for_news(watcher, pause, &news);
		vector_for_each(item, &news)
			TRY(take_news(watcher, item));
		TRY(look_at_all(watcher, &pause));
	}
	for (size_t i = watcher->processes.count; i--;)
		TRY(end_process(watcher, i, now(watcher), is_over(watcher->processes.items[i])));
	return NULL;
}

void *jit_watcher_run(void *context)
{
	struct jit_watcher *watcher = context;
	struct error *error = watch(watcher);

	if (error)
		notes_add_error(
			&watcher->outbox.notes,
			error_with_cure(error, "JIT code that was made after that will have no names"));
	jit_outbox_close(&watcher->outbox);
	return NULL;
}

struct error *jit_watcher_post(struct jit_watcher *watcher, jit_news_list *news)
{
	bool has_room = true;

	pthread_mutex_lock(&watcher->outbox.lock);
	vector_for_each(item, news)
		has_room &= watcher->outbox.closed || vector_push(&watcher->posted, *item);
	pthread_cond_broadcast(&watcher->outbox.changed);
	pthread_mutex_unlock(&watcher->outbox.lock);
	news->count = 0;
	TRY_ALLOC(has_room);
	return NULL;
}

void jit_watcher_hurry(struct jit_watcher *watcher)
{
	pthread_mutex_lock(&watcher->outbox.lock);
	watcher->hurried = true;
	pthread_cond_broadcast(&watcher->outbox.changed);
	pthread_mutex_unlock(&watcher->outbox.lock);
}

void jit_watcher_stop(struct jit_watcher *watcher)
{
	pthread_mutex_lock(&watcher->outbox.lock);
	watcher->stopping = true;
	pthread_cond_broadcast(&watcher->outbox.changed);
	pthread_mutex_unlock(&watcher->outbox.lock);
}

void jit_watcher_free(struct jit_watcher *watcher)
{
	vector_for_each(process, &watcher->processes)
		destroy_process(*process);
	vector_for_each(dump, &watcher->dumps)
		destroy_dump(*dump);
	vector_free(&watcher->processes);
	vector_free(&watcher->dumps);
	vector_free(&watcher->posted);
	jit_outbox_free(&watcher->outbox);
}
