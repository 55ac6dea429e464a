#include "image/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "image/cache_folder.h"
#include "image/elf_file.h"

enum {
	/* A copy survives a file that is overwritten in place. Above this size a hard link has to do. */
	LARGEST_CHEAP_COPY = 16 << 20,
	/* The recording may need the same disk. */
	ROOM_TO_LEAVE = 256 << 20
};

struct cache_key cache_key_of(const struct image_identity *identity)
{
	if (identity->build_id.size)
		return (struct cache_key){ identity->build_id };

	struct cache_key key = { { .size = BUILD_ID_MAX }, true };
	const uint64_t fields[] = { hash_stable(identity->path, path_length_undeleted(identity->path)),
				    identity->modified ^ identity->generation,
				    identity->inode ^ identity->size };

	for (size_t i = 0; i < BUILD_ID_MAX; i++)
		key.id.bytes[i] = fields[i / 8] >> 8 * (i % 8);
	return key;
}

struct cache_key cache_key_of_variant(const struct image_identity *identity)
{
	struct cache_key key = { identity->build_id, true };

	for (size_t i = 0; i < sizeof(identity->names_hash); i++)
		key.id.bytes[i] ^= identity->names_hash >> 8 * i;
	key.id.size = BUILD_ID_MAX;
	return key;
}

char *cache_name(const struct cache_key *key, const char *file, char name[CACHE_NAME_SIZE])
{
	char id[BUILD_ID_TEXT_SIZE] = "";

	build_id_format(&key->id, id);
	snprintf(name, CACHE_NAME_SIZE, "%s/%.2s/%s%s%s", cache_links(key->is_stand_in), id, id + 2,
		 file[0] ? "/" : "", file);
	return name;
}

int cache_enter(int top, const char *path, bool creates)
{
	int folder = top < 0 ? -1 : fcntl(top, F_DUPFD_CLOEXEC, 0);

	for (path += strspn(path, "/"); folder >= 0 && *path; path += strspn(path, "/")) {
		char name[NAME_MAX + 1];
		size_t length = strcspn(path, "/");
		int next = -1;

		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		path += length;
		errno = EINVAL;
		if (length <= NAME_MAX && strcmp(name, "..") != 0 &&
		    (!creates || !mkdirat(folder, name, 0700) || errno == EEXIST))
			next = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		int errnum = errno;

		close(folder);
		folder = next;
		errno = errnum;
	}
	return folder;
}

bool cache_has(const char *cache, const struct cache_item *item)
{
	struct elf_file *file = NULL;
	char path[PATH_MAX], name[CACHE_NAME_SIZE];

	if ((size_t)snprintf(path, sizeof(path), "%s/%s", cache, cache_name(&item->key, item->file, name)) <
	    sizeof(path))
		error_destroy(elf_file_open(path, &file));

	bool good = file && file->contents.size >= item->size && !elf_is_renamed(file, item->names_hash) &&
		    (item->key.is_stand_in || build_id_equal(&file->build_id, &item->key.id));

	elf_file_close(file);
	return good;
}

static struct error *cannot_store(int errnum, const char *cache, const struct cache_item *item)
{
	return error_system(errnum, "cannot keep a copy of %s in %s", item->path, cache);
}

/* These return 0 or an errno. */
static int copy_contents(int fd, const struct cache_item *item)
{
	struct statvfs disk;

	if (!item->bytes && !ioctl(fd, FICLONE, item->fd))
		return 0;
	if (!item->bytes && !fstatvfs(fd, &disk) && disk.f_blocks &&
	    disk.f_bavail * disk.f_frsize <
		    item->size + min_u64(ROOM_TO_LEAVE, disk.f_blocks * disk.f_frsize / 8))
		return ENOSPC;
	for (uint64_t done = 0; done < item->size;) {
		off_t offset = (off_t)done;
		ssize_t count = item->bytes ? write(fd, (const char *)item->bytes + done, item->size - done)
					    : sendfile(fd, item->fd, &offset, item->size - done);

		if (count > 0)
			done += count;
		else if (!count || errno != EINTR)
			return count ? errno : ESTALE;
	}
	return 0;
}

static int make_copy(int folder, const char *name, const struct cache_item *item)
{
	CLEANUP(file_close) int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int errnum = fd < 0 ? errno : copy_contents(fd, item);

	if (!errnum && item->modified)
		file_set_modified(fd, item->modified);
	return errnum;
}

/* A link would keep a set-id program runnable after its upgrade, and nothing checks one that has no id. */
static bool make_link(int folder, const char *name, const struct cache_item *item)
{
	struct stat status;
	char source[32];

	snprintf(source, sizeof(source), "/proc/self/fd/%d", item->fd);
	return !item->bytes && !item->key.is_stand_in && item->size > LARGEST_CHEAP_COPY &&
	       !fstat(item->fd, &status) && !(status.st_mode & (S_ISUID | S_ISGID)) &&
	       !linkat(AT_FDCWD, source, folder, name, AT_SYMLINK_FOLLOW);
}

static int store_file(int folder, const struct cache_item *item)
{
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), ".new-%d", gettid());
	unlinkat(folder, name, 0);

	int errnum = make_link(folder, name, item) ? 0 : make_copy(folder, name, item);

	if (!errnum && !item->bytes &&
	    (fstat(item->fd, &status) || (uint64_t)status.st_size != item->size ||
	     file_modified(&status) != item->modified))
		errnum = ESTALE;
	if (!errnum && renameat(folder, name, folder, item->file))
		errnum = errno;
	unlinkat(folder, name, 0);
	return errnum;
}

/* An entry that exists takes the file, wherever it lies. Returns -1 if there is none. */
static int enter_existing(int top, const char *link)
{
	char target[PATH_MAX] = "";

	if (readlinkat(top, link, target, sizeof(target) - 1) < 0)
		return cache_enter(top, link, false);
	return text_starts_with(target, "../../") ? cache_enter(top, target + strlen("../../"), false) : -1;
}

static int store_new_entry(int top, const char *link, const struct cache_item *item)
{
	char id[BUILD_ID_TEXT_SIZE], group[CACHE_NAME_SIZE], target[PATH_MAX];
	const char *path = item->path + strspn(item->path, "/");

	snprintf(group, sizeof(group), "%.*s", (int)(path_last_part(link) - link), link);
	if ((size_t)snprintf(target, sizeof(target), "../../%.*s/%s", (int)path_length_undeleted(path), path,
			     build_id_format(&item->key.id, id)) >= sizeof(target))
		return ENAMETOOLONG;

	CLEANUP(file_close) int folder = cache_enter(top, target + strlen("../../"), true);
	CLEANUP(file_close) int links = folder < 0 ? -1 : cache_enter(top, group, true);
	int errnum = links < 0 ? errno : store_file(folder, item);

	if (errnum) {
		if (folder >= 0)
			unlinkat(top, target + strlen("../../"), AT_REMOVEDIR);
		return errnum;
	}
	if (faccessat(links, path_last_part(link), F_OK, 0) ||
	    faccessat(top, cache_name(&item->key, item->file, group), F_OK, 0))
		unlinkat(links, path_last_part(link), 0);
	return symlinkat(target, links, path_last_part(link)) && errno != EEXIST ? errno : 0;
}

struct error *cache_store(const char *cache, const struct cache_item *item)
{
	char link[CACHE_NAME_SIZE];

	mkdir(cache, 0700);

	CLEANUP(file_close) int top = open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top < 0)
		return cannot_store(errno, cache, item);

	CLEANUP(file_close) int folder = enter_existing(top, cache_name(&item->key, "", link));
	int errnum = 0;

	if (folder < 0)
		errnum = store_new_entry(top, link, item);
	else if (cache_has(cache, item))
		futimens(folder, NULL);
	else
		errnum = store_file(folder, item);
	if (errnum == ESTALE)
		return error_new(ERROR_UNAVAILABLE, "%s was overwritten before a copy could be kept",
				 item->path);
	return errnum ? cannot_store(errnum, cache, item) : NULL;
}
