/* What a cache holds, and taking it out. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "image/cache.h"
#include "image/cache_directory.h"

static DIR *open_directory(int top, const char *path)
{
	return file_list_open_directory(cache_enter(top, path, false));
}

/* perf adds a list of probes to each entry that it takes into use. */
bool cache_is_evictable(int directory)
{
	if (directory < 0 || faccessat(directory, CACHE_EVICTABLE_MARK, F_OK, 0))
		return false;

	CLEANUP(file_close_directory) DIR *files = file_list_directory(directory, ".");

	for (const struct dirent *file; files && (file = readdir(files));)
		if (file->d_name[0] != '.' && strcmp(file->d_name, "elf") != 0 &&
		    strcmp(file->d_name, "vdso") != 0)
			return false;
	return files;
}

static void measure(int top, struct cache_entry *entry)
{
	CLEANUP(file_close_directory) DIR *directory = open_directory(top, entry->directory);
	struct stat status;

	if (!fstatat(top, entry->link, &status, 0)) {
		entry->used = file_modified(&status);
		entry->size = S_ISREG(status.st_mode) ? status.st_size : 0;
	}
	entry->is_evictable = directory && cache_is_evictable(dirfd(directory));
	for (const struct dirent *file; directory && (file = readdir(directory));)
		if (!fstatat(dirfd(directory), file->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			entry->size += status.st_size;
}

/* A link counts only if it leads to something inside the cache that is named by its id. */
static struct error *add_entry(struct cache_listing *listing, int top, const char *id, bool is_stand_in)
{
	struct cache_entry entry = { .key.is_stand_in = is_stand_in, .path = "" };
	char link[CACHE_NAME_SIZE], target[PATH_MAX] = "";

	if (!build_id_parse(id, &entry.key.id))
		return NULL;
	entry.directory = entry.link = arena_string(&listing->arena, cache_name(&entry.key, "", link));
	TRY_ALLOC(entry.link);
	if (readlinkat(top, link, target, sizeof(target) - 1) > 0 && text_starts_with(target, "../../") &&
	    !strcmp(path_last_part(target), id)) {
		const char *directory = target + strlen("../../");
		int length = (int)(path_last_part(directory) - directory);

		entry.directory = arena_string(&listing->arena, directory);
		entry.path = arena_printf(&listing->arena, "%s%.*s", directory[0] == '[' ? "" : "/",
					  length ? length - 1 : 0, directory);
		TRY_ALLOC(entry.directory && entry.path);
	}
	measure(top, &entry);
	TRY_ALLOC(vector_push(&listing->entries, entry));
	return NULL;
}

static struct error *list_links(struct cache_listing *listing, int top, bool of_stand_ins)
{
	CLEANUP(file_close_directory) DIR *groups = open_directory(top, cache_links(of_stand_ins));

	for (const struct dirent *group; groups && (group = readdir(groups));) {
		CLEANUP(file_close_directory)
		DIR *links = strlen(group->d_name) == 2 ? open_directory(dirfd(groups), group->d_name) : NULL;
		char id[NAME_MAX + 3];

		for (const struct dirent *link; links && (link = readdir(links));) {
			snprintf(id, sizeof(id), "%.2s%s", group->d_name, link->d_name);
			TRY(add_entry(listing, top, id, of_stand_ins));
		}
	}
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct cache_entry *a = left, *b = right;

	return strcmp(a->path, b->path) ?: strcmp(a->link, b->link);
}

struct error *cache_list(const char *cache, struct cache_listing *listing)
{
	CLEANUP(file_close) int top = open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top < 0)
		return errno == ENOENT ? NULL : error_system(errno, "cannot open the cache %s", cache);
	TRY(list_links(listing, top, false));
	TRY(list_links(listing, top, true));
	vector_sort(&listing->entries, compare_entries);
	return NULL;
}

void cache_listing_free(struct cache_listing *listing)
{
	vector_free(&listing->entries);
	arena_free(&listing->arena);
}

/*
 * Removes a file, link or empty directory, and the directories that this leaves empty. Returns 0 or an errno.
 */
static int remove_upwards(int top, const char *path)
{
	char parent[PATH_MAX];

	snprintf(parent, sizeof(parent), "%s", path);
	for (bool is_first = true;; is_first = false) {
		char *slash = strrchr(parent, '/'), *name = slash ? slash + 1 : parent;

		if (slash)
			*slash = '\0';

		CLEANUP(file_close) int directory = cache_enter(top, slash ? parent : "", false);

		if (directory < 0)
			return 0;
		if ((!is_first || unlinkat(directory, name, 0)) && unlinkat(directory, name, AT_REMOVEDIR))
			return is_first && errno != ENOENT ? errno : 0;
		if (!slash)
			return 0;
	}
}

struct error *cache_remove(const char *cache, const struct cache_entry *entry)
{
	CLEANUP(file_close) int top = open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(file_close_directory) DIR *directory = open_directory(top, entry->directory);

	for (const struct dirent *file; directory && (file = readdir(directory));)
		unlinkat(dirfd(directory), file->d_name, 0);

	int errnum = remove_upwards(top, entry->directory) ?: remove_upwards(top, entry->link);

	if (faccessat(top, cache_links(false), F_OK, 0) && faccessat(top, cache_links(true), F_OK, 0))
		unlinkat(top, CACHE_TALLY, 0);

	return errnum ? error_system(errnum, "cannot remove %s/%s", cache, entry->directory) : NULL;
}
