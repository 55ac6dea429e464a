/* Putting a file into the cache. It is always a copy: a hard link would change with `cp new app`. */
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
#include "base/text.h"
#include "image/cache_directory.h"
#include "image/cache_place.h"

enum {
	/* The recording may need the same disk. */
	MIN_FREE_SPACE = 256 << 20
};

/* These return 0 or an errno. */
static int copy_piece(int fd, const struct cache_item *item, struct strip_piece piece)
{
	if (lseek(fd, (off_t)piece.to, SEEK_SET) < 0)
		return errno;
	for (uint64_t done = 0; done < piece.size;) {
		off_t offset = (off_t)(item->identity.start + piece.from + done);
		ssize_t count = item->bytes ? write(fd, (const char *)item->bytes + done, piece.size - done)
					    : sendfile(fd, item->fd, &offset, piece.size - done);

		if (count > 0)
			done += count;
		else if (!count || errno != EINTR)
			return count ? errno : ESTALE;
	}
	return 0;
}

static int write_at(int fd, const struct buffer *bytes, uint64_t offset)
{
	return copy_piece(fd, &(struct cache_item){ .bytes = bytes->bytes },
			  (struct strip_piece){ 0, offset, bytes->size });
}

static int copy_contents(int fd, const struct cache_item *item)
{
	const struct strip_plan *strip = item->strip;
	uint64_t size = cache_item_size(item);
	struct statvfs disk;
	int errnum = 0;

	if (!item->bytes && !strip && !item->identity.start && !ioctl(fd, FICLONE, item->fd))
		return 0;
	if (!item->bytes && !fstatvfs(fd, &disk) && disk.f_blocks &&
	    disk.f_bavail * disk.f_frsize < size + min_u64(MIN_FREE_SPACE, disk.f_blocks * disk.f_frsize / 8))
		return ENOSPC;
	if (!strip)
		return copy_piece(fd, item, (struct strip_piece){ 0, 0, size });
	vector_for_each(piece, &strip->pieces)
		errnum = errnum ?: copy_piece(fd, item, *piece);
	return errnum ?: write_at(fd, &strip->header, 0) ?: write_at(fd, &strip->table, size - strip->table.size);
}

static int make_copy(int directory, const char *name, const struct cache_item *item)
{
	CLEANUP(file_close) int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int errnum = fd < 0 ? errno : copy_contents(fd, item);

	if (!errnum && item->identity.modified)
		file_set_modified(fd, item->identity.modified);
	return errnum;
}

static bool has_changed(const struct cache_item *item)
{
	const struct image_identity *identity = &item->identity;
	struct stat status;

	return !item->bytes && (fstat(item->fd, &status) || file_modified(&status) != identity->modified ||
				(!identity->start && (uint64_t)status.st_size != identity->size));
}

static int store_file(int directory, const struct cache_item *item)
{
	char name[32];

	snprintf(name, sizeof(name), CACHE_UNFINISHED "%d", gettid());
	unlinkat(directory, name, 0);

	int errnum = make_copy(directory, name, item);

	if (!errnum && has_changed(item))
		errnum = ESTALE;
	if (!errnum && renameat(directory, name, directory, item->file))
		errnum = errno;
	unlinkat(directory, name, 0);
	return errnum;
}

/* An entry that exists takes the file, wherever it lies. Returns -1 if there is none. */
static int enter_existing(int top, const struct cache_key *key)
{
	char link[CACHE_NAME_SIZE], target[PATH_MAX] = "";

	if (readlinkat(top, cache_name(key, "", link), target, sizeof(target) - 1) < 0)
		return cache_enter(top, link, false);
	return text_starts_with(target, "../../") ? cache_enter(top, target + strlen("../../"), false) : -1;
}

/*
 * The mark and the link come before the file, so that what a killed recorder leaves is evicted in its turn.
 */
static int store_new_entry(int top, const struct cache_key *key, const struct cache_item *item,
			   bool is_evictable)
{
	char id[BUILD_ID_TEXT_SIZE], link[CACHE_NAME_SIZE], group[CACHE_NAME_SIZE], target[PATH_MAX];
	const char *path = item->identity.path + strspn(item->identity.path, "/");
	const char *name = path_last_part(cache_name(key, "", link));

	snprintf(group, sizeof(group), "%.*s", (int)(name - link), link);
	if ((size_t)snprintf(target, sizeof(target), "../../%.*s/%s", (int)path_length_undeleted(path), path,
			     build_id_format(&key->id, id)) >= sizeof(target))
		return ENAMETOOLONG;

	CLEANUP(file_close) int directory = cache_enter(top, target + strlen("../../"), true);
	CLEANUP(file_close) int links = directory < 0 ? -1 : cache_enter(top, group, true);

	if (links < 0)
		return errno;
	if (is_evictable && mknodat(directory, CACHE_EVICTABLE_MARK, S_IFREG | 0600, 0) && errno != EEXIST)
		return errno;
	if (faccessat(top, cache_name(key, item->file, group), F_OK, 0))
		unlinkat(links, name, 0);

	int errnum = symlinkat(target, links, name) && errno != EEXIST ? errno : store_file(directory, item);

	if (errnum && faccessat(directory, item->file, F_OK, 0)) {
		unlinkat(directory, CACHE_EVICTABLE_MARK, 0);
		if (!unlinkat(top, target + strlen("../../"), AT_REMOVEDIR))
			unlinkat(links, name, 0);
	}
	return errnum;
}

/* The key that has a copy; or else the first whose entry may be written. A recorder leaves others' alone. */
static const struct cache_key *choose_key(const char *cache, int top, const struct cache_keys *keys,
					  const struct cache_item *item, bool is_evictable, bool *has_copy)
{
	const struct cache_key *chosen = NULL;

	vector_for_each(key, keys) {
		CLEANUP(file_close) int directory = enter_existing(top, key);
		enum cache_content content =
			directory < 0 ? CACHE_HAS_NOTHING : cache_content_at(cache, key, item);

		*has_copy = content == CACHE_HAS_COPY;
		if (*has_copy)
			return key;
		if (!chosen && content != CACHE_HAS_OTHER_BUILD &&
		    (directory < 0 || !is_evictable || cache_is_evictable(directory)))
			chosen = key;
	}
	return chosen ? chosen : vector_last(keys);
}

static struct error *explain(int errnum, const char *cache, const struct cache_item *item)
{
	if (errnum == ESTALE)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "%s was overwritten before a copy could be kept",
						 item->identity.path),
				       "add that build with `sonde buildid-cache --add FILE`");
	return error_with_cure(
		error_system(errnum, "cannot keep a copy of %s in %s", item->identity.path, cache),
		"%sname another directory in " CACHE_VARIABLE,
		errnum == ENOSPC || errnum == EDQUOT ? "free some space on that disk, or " : "");
}

static struct error *make_room(const char *cache, int top, const struct cache_item *item,
			       struct cache_limit *limit)
{
	bool fits;
	struct error *error = cache_make_room(cache, top, cache_item_size(item), limit, &fits);

	if (error && error->errnum) {
		int errnum = error->errnum;

		error_destroy(error);
		return explain(errnum, cache, item);
	}
	if (error || fits)
		return error;
	return error_with_cure(
		error_new(
			ERROR_UNAVAILABLE,
			"cannot keep a copy of %s (%.1f MB) within the %.0f MB that recordings may add to %s",
			item->identity.path, (double)cache_item_size(item) / (1 << 20),
			(double)limit->size / (1 << 20), cache),
		"raise " CACHE_LIMIT_VARIABLE ", or keep it with `sonde buildid-cache --add FILE`");
}

struct error *cache_store(const char *cache, const struct cache_item *item, struct cache_limit *limit)
{
	struct cache_keys keys = cache_keys_of(&item->identity);
	bool has_copy = false;

	if (mkdir(cache, 0700) && errno != EEXIST)
		return explain(errno, cache, item);

	CLEANUP(file_close) int top = open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top < 0)
		return explain(errno, cache, item);

	const struct cache_key *key = choose_key(cache, top, &keys, item, limit, &has_copy);

	if (limit && !has_copy)
		TRY(make_room(cache, top, item, limit));

	CLEANUP(file_close) int directory = enter_existing(top, key);
	int errnum = 0;

	if (directory < 0)
		errnum = store_new_entry(top, key, item, limit);
	else if (has_copy)
		futimens(directory, NULL);
	else
		errnum = store_file(directory, item);
	if (!limit && directory >= 0)
		unlinkat(directory, CACHE_EVICTABLE_MARK, 0);
	return errnum ? explain(errnum, cache, item) : NULL;
}
