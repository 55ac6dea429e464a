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
	MOST_OPEN_FILES = 128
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
	struct notes notes;
};

struct error *file_keeper_create(struct file_keeper **result)
{
	struct vdso_image vdso = elf_id_of_vdso();
	char *cache;

	*result = NULL;
	TRY(cache_place(getenv, true, &cache));
	if (!cache)
		return NULL;

	struct file_keeper *keeper = calloc(1, sizeof(*keeper));

	if (!keeper) {
		free(cache);
		return error_no_memory();
	}
	keeper->cache = cache;
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->news, NULL);
	if (vdso.id.size)
		error_destroy(
			cache_store(keeper->cache,
				    &(struct cache_item){
					    { vdso.id }, "[vdso]", "vdso", vdso.size, .bytes = vdso.bytes }));
	*result = keeper;
	return NULL;
}

static struct error *copy(const struct file_keeper *keeper, const struct kept_file *kept)
{
	const struct file_mapping *mapping = &kept->mapping;
	const struct file_version *version = &kept->file.version;
	CLEANUP(file_close) int fd = kept->fd >= 0 ? kept->fd : mapped_file_open(mapping);
	struct image_identity identity = { .path = mapping->path,
					   .build_id = kept->file.id,
					   .names_hash = kept->file.names_hash,
					   .inode = mapping->key.inode,
					   .generation = mapping->key.generation,
					   .size = version->size,
					   .modified = version->modified };
	struct cache_item item = { cache_key_of(&identity), mapping->path,     "elf",
				   version->size,	    version->modified, .fd = fd };
	struct cache_item any_build = { item.key, .file = item.file };
	struct cache_item this_build = { item.key, .file = item.file, .names_hash = identity.names_hash };

	if (identity.names_hash && identity.build_id.size && cache_has(keeper->cache, &any_build) &&
	    !cache_has(keeper->cache, &this_build))
		item.key = cache_key_of_variant(&identity);
	item.names_hash = identity.names_hash;

	struct error *error = fd < 0 ? error_new(ERROR_UNAVAILABLE, "%s was gone before a copy could be kept",
						 mapping->path)
				     : cache_store(keeper->cache, &item);

	/* Nothing is lost while the file itself is there. */
	if (error && !mapped_file_is_at(mapping, version))
		return error_with_cure(
			error, "if its code has no names, add that build with `sonde buildid-cache --add`");
	error_destroy(error);
	return NULL;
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

		pthread_mutex_lock(&keeper->lock);
		keeper->open_files -= kept->fd >= 0;
		notes_add_error(&keeper->notes, error);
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
		uint64_t size, modified;
	} key = { mapping->key, file->version.size, file->version.modified };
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
	vector_for_each(kept, &keeper->files.values)
		if (*kept && !(*kept)->is_wanted)
			file_close(&(*kept)->fd);
	vector_for_each(slot, &keeper->used)
		vector_free(&(*slot)->waiting);
	vector_free(&keeper->used);
	notes_free(&keeper->notes);
	map_free(&keeper->files);
	arena_free(&keeper->arena);
	pthread_cond_destroy(&keeper->news);
	pthread_mutex_destroy(&keeper->lock);
	free(keeper->cache);
	free(keeper);
}
