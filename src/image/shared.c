#include "image/shared.h"

#include <pthread.h>

#include "base/file.h"
#include "image/internal.h"
#include "image/server.h"

enum {
	KEPT_BEFORE_MODULES = 4096 /* bytes */
};

struct image_shared {
	pthread_mutex_t lock, server_lock; /* the second is taken first */
	struct notes notes;
	char *list_path;
	struct buffer list;
	bool list_is_whole; /* or only its end, with the modules */
	struct server server;
	pthread_t early_reader;
	const char *early_path; /* NULL unless that thread was started */
};

struct error *image_shared_create(bool may_download, image_progress *progress, struct image_shared **shared)
{
	struct image_shared *made = *shared = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	pthread_mutex_init(&made->lock, NULL);
	pthread_mutex_init(&made->server_lock, NULL);
	made->server =
		(struct server){ .is_usable = may_download && server_is_wanted(), .progress = progress };
	return NULL;
}

void image_shared_destroy(struct image_shared *shared)
{
	if (!shared)
		return;
	if (shared->early_path)
		pthread_join(shared->early_reader, NULL);
	server_close(&shared->server);
	buffer_free(&shared->list);
	free(shared->list_path);
	notes_free(&shared->notes);
	pthread_mutex_destroy(&shared->lock);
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
	pthread_mutex_lock(&shared->lock);
	free(shared->list_path);
	shared->list_path = NULL;
	pthread_mutex_unlock(&shared->lock);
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

static struct error *read_list_once(struct image_shared *shared, const char *path, bool reread)
{
	if (!reread && shared->list_path && !strcmp(shared->list_path, path))
		return NULL;
	free(shared->list_path);
	shared->list_path = NULL;
	shared->list.size = 0;
	TRY(file_read_all(path, &shared->list));
	shared->list_is_whole = true;
	shared->list_path = strdup(path);
	TRY_ALLOC(shared->list_path);
	return NULL;
}

static void *read_early(void *argument)
{
	struct image_shared *shared = argument;

	pthread_mutex_lock(&shared->lock);
	/* Whoever needs the list meets the error again, and reports it. */
	error_destroy(read_list_once(shared, shared->early_path, false));
	pthread_mutex_unlock(&shared->lock);
	return NULL;
}

void image_shared_read_early(struct image_shared *shared, const char *path)
{
	if (shared->early_path)
		return;
	shared->early_path = path;
	if (pthread_create(&shared->early_reader, NULL, read_early, shared))
		shared->early_path = NULL;
}

/* From the first line that holds `mark` to the last. Without one, all of it, so that it can be judged. */
static void copy_lines(const struct buffer *list, const char *mark, struct buffer *text)
{
	const char *end = list->bytes + list->size, *first = NULL, *last = NULL;

	for (const char *at = list->bytes; mark && (at = memmem(at, end - at, mark, strlen(mark))); at++) {
		first = first ? first : at;
		last = at + strlen(mark);
	}
	while (first && first > list->bytes && first[-1] != '\n')
		first--;
	buffer_append(text, first ? first : list->bytes, first ? (size_t)(last - first) : list->size);
}

/* Saves copying megabytes. Some lines before the modules stay too, so that the rest can still be judged. */
static void hand_over_list(struct image_shared *shared, struct buffer *text)
{
	struct buffer whole = shared->list;
	const char *module = memchr(whole.bytes, '[', whole.size);
	size_t kept_from = module ? (size_t)(module - whole.bytes) : whole.size;

	kept_from -= min_u64(kept_from, KEPT_BEFORE_MODULES);
	while (kept_from && whole.bytes[kept_from - 1] != '\n')
		kept_from--;
	shared->list = (struct buffer){ 0 };
	shared->list_is_whole = false;
	buffer_append(&shared->list, whole.bytes + kept_from, whole.size - kept_from);
	if (shared->list.failed) {
		/* The next image reads the list again, and does not take it for an empty one. */
		buffer_free(&shared->list);
		free(shared->list_path);
		shared->list_path = NULL;
	}
	buffer_free(text);
	*text = whole;
}

struct error *image_read_list(const struct image *image, const char *mark, bool reread, struct buffer *text)
{
	struct image_shared *shared = image->search.shared;

	if (!shared)
		return file_read_all(image->search.kallsyms, text);
	pthread_mutex_lock(&shared->lock);

	struct error *error =
		read_list_once(shared, image->search.kallsyms, reread || (!mark && !shared->list_is_whole));

	if (!error && !mark && !text->size)
		hand_over_list(shared, text);
	else if (!error)
		copy_lines(&shared->list, mark, text);
	pthread_mutex_unlock(&shared->lock);
	return error || !text->failed ? error : error_no_memory();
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
