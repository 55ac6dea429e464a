#include "image/shared.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/file.h"
#include "image/internal.h"
#include "image/list_text.h"
#include "image/server.h"

struct image_shared {
	pthread_mutex_t lock, list_lock, server_lock; /* the first, for the notes, is taken last */
	struct notes notes;
	struct list_text list;
	struct server server;
	pthread_t early_reader;
	const char *early_path; /* NULL unless that thread was started */
	atomic_bool early_reading_ends;
};

struct error *image_shared_create(bool may_download, image_progress *progress, struct image_shared **shared)
{
	struct image_shared *made = *shared = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	pthread_mutex_init(&made->lock, NULL);
	pthread_mutex_init(&made->list_lock, NULL);
	pthread_mutex_init(&made->server_lock, NULL);
	made->server =
		(struct server){ .is_usable = may_download && server_is_wanted(), .progress = progress };
	return NULL;
}

void image_shared_destroy(struct image_shared *shared)
{
	if (!shared)
		return;
	shared->early_reading_ends = true;
	if (shared->early_path)
		pthread_join(shared->early_reader, NULL);
	server_close(&shared->server);
	list_text_free(&shared->list);
	notes_free(&shared->notes);
	pthread_mutex_destroy(&shared->lock);
	pthread_mutex_destroy(&shared->list_lock);
	pthread_mutex_destroy(&shared->server_lock);
	free(shared);
}

void image_shared_take_notes(struct image_shared *shared, struct notes *notes)
{
	pthread_mutex_lock(&shared->lock);
	notes_copy(notes, &shared->notes);
	notes_free(&shared->notes);
	pthread_mutex_unlock(&shared->lock);
}

void image_shared_forget_list(struct image_shared *shared)
{
	pthread_mutex_lock(&shared->list_lock);
	list_text_free(&shared->list);
	pthread_mutex_unlock(&shared->list_lock);
}

struct error *image_warn(const struct image *image, struct error *error)
{
	struct image_shared *shared = image->search.shared;

	if (!error || error->kind == ERROR_NO_MEMORY)
		return error;
	if (!shared) {
		error_destroy(error);
		return NULL;
	}
	pthread_mutex_lock(&shared->lock);
	notes_add_error(&shared->notes, error);
	pthread_mutex_unlock(&shared->lock);
	return NULL;
}

/* Whoever needs the list reads on from there, and meets any error again. */
static void *read_early(void *argument)
{
	struct image_shared *shared = argument;

	pthread_mutex_lock(&shared->list_lock);
	while (!shared->early_reading_ends && list_text_read_code(&shared->list, shared->early_path))
		;
	shared->early_reading_ends = true;
	pthread_mutex_unlock(&shared->list_lock);
	return NULL;
}

bool image_shared_is_reading(const struct image_shared *shared)
{
	return shared->early_path && !shared->early_reading_ends;
}

void image_shared_read_early(struct image_shared *shared, const char *path)
{
	if (shared->early_path)
		return;
	shared->early_path = path;
	if (pthread_create(&shared->early_reader, NULL, read_early, shared))
		shared->early_path = NULL;
}

static void lock_list(struct image_shared *shared)
{
	shared->early_reading_ends = true;
	pthread_mutex_lock(&shared->list_lock);
}

struct error *image_read_list(const struct image *image, const char *mark, bool reread, struct buffer *text)
{
	struct image_shared *shared = image->search.shared;

	if (!shared)
		return file_read_all(image->search.kallsyms, text);
	lock_list(shared);
	if (reread || (!mark && shared->list.lacks_start))
		list_text_free(&shared->list);

	struct error *error = list_text_read(&shared->list, image->search.kallsyms);

	if (!error && !mark && !text->size)
		list_text_take(&shared->list, text);
	else if (!error)
		list_text_copy(&shared->list, mark, text);
	pthread_mutex_unlock(&shared->list_lock);
	return error || !text->failed ? error : error_no_memory();
}

bool image_read_excerpt(struct image *image, uint64_t address, size_t reach, struct buffer *text)
{
	struct image_shared *shared = image->search.shared;
	const char *path = image->search.kallsyms;

	lock_list(shared);
	if (!image->listed_base)
		image->listed_base = list_text_address_of(&shared->list, path, image_base_symbol(image));

	bool is_read = image->listed_base &&
		       list_text_excerpt(&shared->list, path, address - image_list_shift(image), reach, text);

	pthread_mutex_unlock(&shared->list_lock);
	return is_read;
}

struct error *image_try_server(const struct image *image, struct elf_file **file, const struct build_id *id,
			       bool for_debugging)
{
	struct image_shared *shared = image->search.shared;
	CLEANUP(free_pointer) char *path = NULL;
	char text[BUILD_ID_TEXT_SIZE];

	if (*file || !id->size || !shared)
		return NULL;
	pthread_mutex_lock(&shared->server_lock);

	struct error *error = server_fetch(&shared->server, id, for_debugging, image->identity.path, &path);

	pthread_mutex_unlock(&shared->server_lock);
	if (!path)
		return image_warn(image, error);
	TRY(image_try_path(file, id, "%s", path));
	if (*file)
		return NULL;
	return image_warn(
		image,
		error_with_cure(error_new(ERROR_FORMAT,
					  "%s from the symbol server is not the build %s, and was not used",
					  path, build_id_format(id, text)),
				"delete it, and check the servers in DEBUGINFOD_URLS"));
}
