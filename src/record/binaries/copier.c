#include "record/binaries/copier.h"

#include <pthread.h>
#include <stdio.h>

#include "base/file.h"
#include "image/cache.h"
#include "image/cache_place.h"
#include "record/system/elf_id.h"

enum {
	/* A file beyond these is opened again when its turn comes. */
	MAX_OPEN_FILES = 128,
	/* A file above this part of the limit is kept without its DWARF, so that several builds of it fit. */
	LARGE_FILE_DIVISOR = 4
};

struct copied_file {
	struct file_mapping mapping;
	struct mapped_file file;
	int fd;
	bool is_wanted;
	struct copied_file *next; /* in the queue */
};

struct process_files {
	VECTOR(struct copied_file *) waiting; /* comes first, for vector_cleanup() */
	bool is_sampled;
};

static const struct task_data_type files_type = { sizeof(struct process_files), vector_cleanup };

struct copier {
	char *cache;
	struct cache_limit limit;
	struct notes notes; /* like `limit`, the copying thread's */
	MAP(struct copied_file *) files;
	struct arena arena;
	struct processes *processes; /* NULL once it is detached */
	bool defers, has_thread;
	pthread_t thread;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t has_work;
	struct copied_file *first, *last;
	unsigned open_files;
	bool is_closing;
	struct error *failure; /* the first, or else the first of a file that is gone */
	bool failure_is_loss;
	size_t failure_count;
};

static void keep_vdso(struct copier *copier)
{
	struct vdso_image vdso = elf_id_of_vdso();

	if (vdso.id.size)
		error_destroy(cache_store(
			copier->cache,
			&(struct cache_item){
				{ IMAGE_VDSO, "[vdso]", vdso.id, .size = vdso.size }, "vdso", vdso.bytes },
			&copier->limit));
}

struct error *copier_create(struct processes *processes, bool defers, struct notes *notes,
			    struct copier **result)
{
	char *cache;
	uint64_t limit;

	*result = NULL;
	TRY(cache_size_limit(&limit));
	TRY(cache_place(getenv, true, &cache));
	if (!cache) {
		notes_add(notes, "no copies of binaries are kept, since this user has no home directory, so "
				 "a rebuild or an upgrade will cost the recording its names; name a "
				 "directory for them in " CACHE_VARIABLE);
		return NULL;
	}

	struct copier *copier = calloc(1, sizeof(*copier));

	if (!copier) {
		free(cache);
		return error_no_memory();
	}
	copier->cache = cache;
	copier->processes = processes;
	copier->limit = (struct cache_limit){ limit, clock_now(CLOCK_REALTIME_COARSE) };
	pthread_mutex_init(&copier->lock, NULL);
	pthread_cond_init(&copier->has_work, NULL);
	copier->defers = defers;
	if (!defers)
		keep_vdso(copier);
	*result = copier;
	return NULL;
}

static struct error *plan_strip(const struct cache_item *item, struct strip_plan *plan)
{
	struct elf_file *file = mapped_file_open_elf(item->fd, item->identity.start);
	struct error *error = file ? strip_plan_make(file, plan) : NULL;

	elf_file_close(file);
	return error;
}

static struct error *store(struct copier *copier, struct cache_item *item)
{
	CLEANUP(strip_plan_free) struct strip_plan plan = { 0 };
	bool is_large = item->identity.size > copier->limit.size / LARGE_FILE_DIVISOR;
	struct error *whole = is_large ? NULL : cache_store(copier->cache, item, &copier->limit);

	if (!is_large && !whole)
		return NULL;
	error_destroy(plan_strip(item, &plan));
	if (!plan.size)
		return whole ? whole : cache_store(copier->cache, item, &copier->limit);
	error_destroy(whole);
	item->strip = &plan;

	bool is_new = !cache_has(copier->cache, item);
	struct error *error = cache_store(copier->cache, item, &copier->limit);

	item->strip = NULL;
	if (!error && is_new)
		notes_add(&copier->notes,
			  "to save space, the copy of %s in %s has no DWARF, so a rebuild will cost its "
			  "lines but not its names; `sonde buildid-cache --add FILE` keeps all of it",
			  item->identity.path, copier->cache);
	return error;
}

static struct error *copy(struct copier *copier, const struct copied_file *copied)
{
	const struct file_mapping *mapping = &copied->mapping;
	CLEANUP(file_close) int fd = copied->fd >= 0 ? copied->fd : mapped_file_open(mapping);
	struct cache_item item = { { .path = mapping->path,
				     .build_id = copied->file.id,
				     .fingerprint = copied->file.fingerprint,
				     .names_hash = copied->file.names_hash,
				     .start = copied->file.start,
				     .inode = mapping->key.inode,
				     .generation = mapping->key.generation,
				     .size = copied->file.size,
				     .modified = copied->file.version.modified },
				   "elf",
				   .fd = fd,
				   .changed = copied->file.version.changed };

	if (fd >= 0)
		return store(copier, &item);
	if (cache_has(copier->cache, &item))
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "%s was gone before a copy could be kept", mapping->path),
		"add that build with `sonde buildid-cache --add FILE`");
}

static void count_failure(struct copier *copier, struct error *error, bool is_loss)
{
	copier->failure_count++;
	if (copier->failure && (copier->failure_is_loss || !is_loss)) {
		error_destroy(error);
		return;
	}
	error_destroy(copier->failure);
	copier->failure = error;
	copier->failure_is_loss = is_loss;
}

static void *copy_queued(void *context)
{
	struct copier *copier = context;

	pthread_mutex_lock(&copier->lock);
	while (copier->first || !copier->is_closing) {
		struct copied_file *copied = copier->first;

		if (!copied) {
			pthread_cond_wait(&copier->has_work, &copier->lock);
			continue;
		}
		copier->first = copied->next;
		pthread_mutex_unlock(&copier->lock);

		struct error *error = copy(copier, copied);
		bool is_loss = error && !mapped_file_is_at(&copied->mapping, &copied->file.version);

		pthread_mutex_lock(&copier->lock);
		copier->open_files -= copied->fd >= 0;
		if (error)
			count_failure(copier, error, is_loss);
	}
	pthread_mutex_unlock(&copier->lock);
	return NULL;
}

static void want(struct copier *copier, struct copied_file *copied)
{
	if (copied->is_wanted)
		return;
	copied->is_wanted = true;
	pthread_mutex_lock(&copier->lock);
	*(copier->first ? &copier->last->next : &copier->first) = copied;
	copier->last = copied;
	pthread_cond_signal(&copier->has_work);
	pthread_mutex_unlock(&copier->lock);
	/* Without a thread, the copies are made at the end. */
	if (!copier->has_thread && !copier->defers)
		copier->has_thread = !pthread_create(&copier->thread, NULL, copy_queued, copier);
}

/* A child runs its parent's code until it calls exec, so the ancestors count as sampled too. */
struct error *copier_note_sample(struct copier *copier, int32_t pid)
{
	for (;;) {
		struct process_files *files = task_data_put(copier->processes, pid, &files_type);

		TRY_ALLOC(files);
		if (files->is_sampled)
			return NULL;
		files->is_sampled = true;
		vector_for_each(copied, &files->waiting)
			want(copier, *copied);
		vector_free(&files->waiting);

		const struct tracked_task *task = processes_find(copier->processes, pid);

		pid = task->forked ? task->parent_pid : pid;
	}
}

/* The child's sample may have come through another ring buffer first. */
struct error *copier_note_fork(struct copier *copier, const struct sideband *fork)
{
	const struct process_files *files = task_data_get(copier->processes, fork->pid, &files_type);

	return files && files->is_sampled ? copier_note_sample(copier, fork->parent_pid) : NULL;
}

static void hold(struct copier *copier, struct copied_file *copied)
{
	pthread_mutex_lock(&copier->lock);
	/* What was running before the recording seldom goes soon, and would use up the descriptors. */
	if (copier->open_files < (copied->mapping.time ? MAX_OPEN_FILES : MAX_OPEN_FILES / 2))
		copied->fd = mapped_file_open(&copied->mapping);
	file_close_if_scarce(&copied->fd);
	copier->open_files += copied->fd >= 0;
	pthread_mutex_unlock(&copier->lock);
}

struct error *copier_note_mapping(struct copier *copier, const struct file_mapping *mapping,
				  const struct mapped_file *file)
{
	const struct {
		struct inode_key inode;
		uint64_t start, size, modified;
		struct fingerprint fingerprint;
	} key = { mapping->key, file->start, file->size, file->version.modified, file->fingerprint };
	struct process_files *files = task_data_put(copier->processes, (int32_t)mapping->pid, &files_type);
	struct copied_file **known = map_put(&copier->files, &key);

	TRY_ALLOC(files && known);
	if (!*known) {
		*known = arena_copy(&copier->arena, &(struct copied_file){ *mapping, *file, -1 },
				    sizeof(**known));
		TRY_ALLOC(*known && ((*known)->mapping.path = arena_string(&copier->arena, mapping->path)));
		hold(copier, *known);
	}
	if (files->is_sampled)
		want(copier, *known);
	if ((*known)->is_wanted)
		return NULL;
	vector_for_each(waiting, &files->waiting)
		if (*waiting == *known)
			return NULL;
	TRY_ALLOC(vector_push(&files->waiting, *known));
	return NULL;
}

static void note_failures(const struct copier *copier, struct notes *notes)
{
	const struct error *error = copier->failure;
	char others[48] = "";

	if (copier->failure_count > 1)
		snprintf(others, sizeof(others), " (likewise %zu more binar%s)", copier->failure_count - 1,
			 copier->failure_count > 2 ? "ies" : "y");
	notes_add(notes, "%s%s, so %s%s%s", error->message, others,
		  copier->failure_is_loss ? "its code may have no names"
					  : "a rebuild or an upgrade will cost its names",
		  error->cure ? "; " : "", error->cure ? error->cure : "");
}

void copier_detach(struct copier *copier)
{
	if (!copier || !copier->processes)
		return;
	vector_for_each(copied, &copier->files.values)
		if (*copied && !(*copied)->is_wanted)
			file_close(&(*copied)->fd);
	task_data_clear(copier->processes, &files_type);
	copier->processes = NULL;
}

void copier_close_files(struct copier *copier)
{
	for (struct copied_file *copied = copier ? copier->first : NULL; copied; copied = copied->next)
		file_close(&copied->fd);
}

static void destroy(struct copier *copier)
{
	copier_detach(copier);
	error_destroy(copier->failure);
	notes_free(&copier->notes);
	map_free(&copier->files);
	arena_free(&copier->arena);
	pthread_cond_destroy(&copier->has_work);
	pthread_mutex_destroy(&copier->lock);
	free(copier->cache);
	free(copier);
}

void copier_discard(struct copier *copier)
{
	copier_close_files(copier);
	if (copier)
		destroy(copier);
}

void copier_finish(struct copier *copier, struct notes *notes)
{
	if (!copier)
		return;
	if (copier->defers)
		keep_vdso(copier);
	pthread_mutex_lock(&copier->lock);
	copier->is_closing = true;
	pthread_cond_signal(&copier->has_work);
	pthread_mutex_unlock(&copier->lock);
	if (copier->has_thread)
		pthread_join(copier->thread, NULL);
	else
		copy_queued(copier);
	if (notes)
		notes_copy(notes, &copier->notes);
	if (notes && copier->failure)
		note_failures(copier, notes);
	destroy(copier);
}
