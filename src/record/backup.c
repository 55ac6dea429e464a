#include "record/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

/* The lock lies far behind the data, since some network file systems enforce locks. */
static struct flock use_lock(void)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1 };
}

bool backup_mark_in_use(int fd)
{
	struct flock lock = use_lock();

	return !fcntl(fd, F_OFD_SETLK, &lock) || errno != EAGAIN;
}

static bool is_in_use(const char *path)
{
	CLEANUP(file_close) int fd = -1;
	struct flock lock = use_lock();

	error_destroy(file_open_regular(path, &fd, NULL));
	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

/* `successor` is the file that takes the name of the one at `path`. */
static bool may_delete(const char *path, const char *successor, struct new_file new_file)
{
	enum file_kind kind = file_kind_of(path);

	if (is_in_use(path) || file_modified_at(path) > new_file.created)
		return false;
	if (kind != FILE_OTHER && kind == new_file.kind && kind == file_kind_of(successor) &&
	    !(kind == FILE_RECORDING && file_is_scratch(successor)))
		return true;
	return kind == FILE_NOTHING || (kind == FILE_RECORDING && file_is_scratch(path));
}

static struct error *clear_old(const char *path, const char *old, struct new_file new_file,
			       struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer aside = { 0 };
	struct stat status;
	int errnum = EEXIST;

	if (!lstat(old, &status) && S_ISDIR(status.st_mode))
		return error_system(EISDIR, "cannot rename %s to %s", path, old);
	for (unsigned number = 1; errnum == EEXIST; number++) {
		aside.size = 0;
		buffer_printf(&aside, "%s.%u", old, number);
		TRY_ALLOC(!aside.failed);
		errnum = file_move(old, buffer_text(&aside));
	}
	if (errnum)
		return errnum == ENOENT ? NULL
					: error_system(errnum, "cannot rename %s to %s", old, aside.bytes);
	if (!may_delete(aside.bytes, path, new_file) || unlink(aside.bytes))
		notes_add(notes, "the earlier %s is kept as %s", old, aside.bytes);
	return NULL;
}

struct error *backup_make_way(const char *path, struct new_file new_file, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer old = { 0 };
	int errnum;

	buffer_printf(&old, "%s.old", path);
	TRY_ALLOC(!old.failed);
	while ((errnum = file_move(path, buffer_text(&old))) == EEXIST)
		TRY(clear_old(path, old.bytes, new_file, notes));
	return errnum && errnum != ENOENT ? error_system(errnum, "cannot rename %s to %s", path, old.bytes)
					  : NULL;
}
