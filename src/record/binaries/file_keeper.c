#include "record/binaries/file_keeper.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "image/cache.h"
#include "image/cache_place.h"
#include "record/system/elf_id.h"

enum {
	/* Processes share slots by pid. That keeps memory flat, and at worst copies a file too many. */
	SLOT_COUNT = 8192,
	/* A file beyond these is opened again when its turn comes. */
	MOST_OPEN_FILES = 128,
	/* A file above this part of the limit is kept without its DWARF, so that several builds of it fit. */
	LARGE_FILE_DIVISOR = 4
};

struct kept_file {
	struct file_mapping mapping;
	struct mapped_file file;
	int fd;
	bool is_wanted;
	struct kept_file *next; /* in the queue */
};

struct slot {
	VECTOR(struct kept_file *) waiting;
	uint16_t parent;
	bool has_parent, is_sampled;
};

struct file_keeper {
	char *cache;
	struct cache_limit limit;
	struct notes notes; /* like `limit`, the copying thread's */
	MAP(struct kept_file *) files;
	struct arena arena;
	struct slot slots[SLOT_COUNT];
	VECTOR(struct slot *)
	used; /* those that have had files waiting; most pages of `slots` stay untouched */
	bool has_thread;
	pthread_t thread;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t news;
	struct kept_file *first, *last;
	unsigned open_files;
	bool is_closing;
	struct error *failure; /* the first, or else the first of a file that is gone */
	bool failure_is_loss;
	size_t failure_count;
};

struct error *file_keeper_create(struct file_keeper **result, struct notes *notes)
{
	struct vdso_image vdso = elf_id_of_vdso();
	char *cache;
	uint64_t limit;

	*result = NULL;
	TRY(cache_size_limit(&limit));
	TRY(cache_place(getenv, true, &cache));
	if (!cache) {
		notes_add(
			notes,
			"no copies of binaries are kept, since this user has no home folder, so a rebuild or "
			"an upgrade will cost the recording its names; name a folder for them "
			"in " CACHE_VARIABLE);
		return NULL;
	}

	struct file_keeper *keeper = calloc(1, sizeof(*keeper));

	if (!keeper) {
		free(cache);
		return error_no_memory();
	}
	keeper->cache = cache;
	keeper->limit = (struct cache_limit){ limit, clock_now(CLOCK_REALTIME_COARSE) };
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->news, NULL);
	if (vdso.id.size)
		error_destroy(cache_store(
			keeper->cache,
			&(struct cache_item){
				{ IMAGE_VDSO, "[vdso]", vdso.id, .size = vdso.size }, "vdso", vdso.bytes },
			&keeper->limit));
	*result = keeper;
	return NULL;
}

static struct error *plan_strip(const struct cache_item *item, struct strip_plan *plan)
{
	struct elf_file *file = mapped_file_open_elf(item->fd, item->identity.start);
	struct error *error = file ? strip_plan_make(file, plan) : NULL;

	elf_file_close(file);
	return error;
}

static struct error *store(struct file_keeper *keeper, struct cache_item *item)
{
	CLEANUP(strip_plan_free) struct strip_plan plan = { 0 };
	bool is_large = item->identity.size > keeper->limit.size / LARGE_FILE_DIVISOR;
	struct error *whole = is_large ? NULL : cache_store(keeper->cache, item, &keeper->limit);

	if (!is_large && !whole)
		return NULL;
	error_destroy(plan_strip(item, &plan));
	if (!plan.size)
		return whole ? whole : cache_store(keeper->cache, item, &keeper->limit);
	error_destroy(whole);
	item->strip = &plan;

	bool is_new = !cache_has(keeper->cache, item);
	struct error *error = cache_store(keeper->cache, item, &keeper->limit);

	item->strip = NULL;
	if (!error && is_new)
		notes_add(&keeper->notes,
			  "to save room, the copy of %s in %s has no DWARF, so a rebuild will cost its lines "
			  "but not its "
			  "names; `sonde buildid-cache --add FILE` keeps all of it",
			  item->identity.path, keeper->cache);
	return error;
}

static struct error *copy(struct file_keeper *keeper, const struct kept_file *kept)
{
	const struct file_mapping *mapping = &kept->mapping;
	CLEANUP(file_close) int fd = kept->fd >= 0 ? kept->fd : mapped_file_open(mapping);
	struct cache_item item = { { .path = mapping->path,
				     .build_id = kept->file.id,
				     .fingerprint = kept->file.fingerprint,
				     .names_hash = kept->file.names_hash,
				     .start = kept->file.start,
				     .inode = mapping->key.inode,
				     .generation = mapping->key.generation,
				     .size = kept->file.size,
				     .modified = kept->file.version.modified },
				   "elf",
				   .fd = fd,
				   .changed = kept->file.version.changed };

	if (fd >= 0)
		return store(keeper, &item);
	if (cache_has(keeper->cache, &item))
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "%s was gone before a copy could be kept", mapping->path),
		"add that build with `sonde buildid-cache --add FILE`");
}

static void count_failure(struct file_keeper *keeper, struct error *error, bool is_loss)
{
	keeper->failure_count++;
	if (keeper->failure && (keeper->failure_is_loss || !is_loss)) {
		error_destroy(error);
		return;
	}
	error_destroy(keeper->failure);
	keeper->failure = error;
	keeper->failure_is_loss = is_loss;
}

static void *copy_queued(void *context)
{
	struct file_keeper *keeper = context;

	pthread_mutex_lock(&keeper->lock);
	while (keeper->first || !keeper->is_closing) {
		struct kept_file *kept = keeper->first;

		if (!kept) {
			pthread_cond_wait(&keeper->news, &keeper->lock);
			continue;
		}
		keeper->first = kept->next;
		pthread_mutex_unlock(&keeper->lock);

		struct error *error = copy(keeper, kept);
		bool is_loss = error && !mapped_file_is_at(&kept->mapping, &kept->file.version);

		pthread_mutex_lock(&keeper->lock);
		keeper->open_files -= kept->fd >= 0;
		if (error)
			count_failure(keeper, error, is_loss);
	}
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

static void want(struct file_keeper *keeper, struct kept_file *kept)
{
	if (kept->is_wanted)
		return;
	kept->is_wanted = true;
	pthread_mutex_lock(&keeper->lock);
	*(keeper->first ? &keeper->last->next : &keeper->first) = kept;
	keeper->last = kept;
	pthread_cond_signal(&keeper->news);
	pthread_mutex_unlock(&keeper->lock);
	/* Without a thread, the copies are made at the end. */
	if (!keeper->has_thread)
		keeper->has_thread = !pthread_create(&keeper->thread, NULL, copy_queued, keeper);
}

/* A child runs its parent's code until it calls exec. */
static void mark_sampled(struct file_keeper *keeper, struct slot *slot)
{
	for (; slot && !slot->is_sampled; slot = slot->has_parent ? &keeper->slots[slot->parent] : NULL) {
		slot->is_sampled = true;
		vector_for_each(kept, &slot->waiting)
			want(keeper, *kept);
		vector_free(&slot->waiting);
	}
}

void file_keeper_note_sample(struct file_keeper *keeper, uint32_t pid)
{
	mark_sampled(keeper, &keeper->slots[pid % SLOT_COUNT]);
}

void file_keeper_note_fork(struct file_keeper *keeper, uint32_t pid, uint32_t parent)
{
	struct slot *slot = &keeper->slots[pid % SLOT_COUNT];

	slot->parent = parent % SLOT_COUNT;
	slot->has_parent = true;
	/* The child's sample may have come through another ring first. */
	if (slot->is_sampled)
		mark_sampled(keeper, &keeper->slots[slot->parent]);
}

static void hold(struct file_keeper *keeper, struct kept_file *kept)
{
	pthread_mutex_lock(&keeper->lock);
	/* What was running before the recording seldom goes soon, and would use up the descriptors. */
	if (keeper->open_files < (kept->mapping.time ? MOST_OPEN_FILES : MOST_OPEN_FILES / 2))
		kept->fd = mapped_file_open(&kept->mapping);
	file_close_if_scarce(&kept->fd);
	keeper->open_files += kept->fd >= 0;
	pthread_mutex_unlock(&keeper->lock);
}

struct error *file_keeper_note_mapping(struct file_keeper *keeper, const struct file_mapping *mapping,
				       const struct mapped_file *file)
{
	const struct {
		struct inode_key inode;
		uint64_t start, size, modified;
		struct fingerprint fingerprint;
	} key = { mapping->key, file->start, file->size, file->version.modified, file->fingerprint };
	struct slot *slot = &keeper->slots[mapping->pid % SLOT_COUNT];
	struct kept_file **known = map_put(&keeper->files, &key);

	TRY_ALLOC(known);
	if (!*known) {
		*known = arena_copy(&keeper->arena, &(struct kept_file){ *mapping, *file, -1 },
				    sizeof(**known));
		TRY_ALLOC(*known);
		hold(keeper, *known);
	}
	if (slot->is_sampled)
		want(keeper, *known);
	if ((*known)->is_wanted)
		return NULL;
	vector_for_each(waiting, &slot->waiting)
		if (*waiting == *known)
			return NULL;
	TRY_ALLOC(slot->waiting.count || vector_push(&keeper->used, slot));
	TRY_ALLOC(vector_push(&slot->waiting, *known));
	return NULL;
}

static void note_failures(const struct file_keeper *keeper, struct notes *notes)
{
	const struct error *error = keeper->failure;
	char others[48] = "";

	if (keeper->failure_count > 1)
		snprintf(others, sizeof(others), " (likewise %zu more binar%s)", keeper->failure_count - 1,
			 keeper->failure_count > 2 ? "ies" : "y");
	notes_add(notes, "%s%s, so %s%s%s", error->message, others,
		  keeper->failure_is_loss ? "its code may have no names"
					  : "a rebuild or an upgrade will cost its names",
		  error->cure ? "; " : "", error->cure ? error->cure : "");
}

void file_keeper_finish(struct file_keeper *keeper, struct notes *notes)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->is_closing = true;
	pthread_cond_signal(&keeper->news);
	pthread_mutex_unlock(&keeper->lock);
	if (keeper->has_thread)
		pthread_join(keeper->thread, NULL);
	else
		copy_queued(keeper);
	if (notes)
		notes_copy(notes, &keeper->notes);
	if (notes && keeper->failure)
		note_failures(keeper, notes);
	vector_for_each(kept, &keeper->files.values)
		if (*kept && !(*kept)->is_wanted)
			file_close(&(*kept)->fd);
	vector_for_each(slot, &keeper->used)
		vector_free(&(*slot)->waiting);
	vector_free(&keeper->used);
	error_destroy(keeper->failure);
	notes_free(&keeper->notes);
	map_free(&keeper->files);
	arena_free(&keeper->arena);
	pthread_cond_destroy(&keeper->news);
	pthread_mutex_destroy(&keeper->lock);
	free(keeper->cache);
	free(keeper);
}
