#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/overwrite.h"
#include "record/output.h"

bool output_is_replaceable(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !output_names_descriptor(path) &&
	       (lstat(path, &status) || (!stat(path, &status) && S_ISREG(status.st_mode)));
}

struct error *output_check(const char *path, char *const *command)
{
	CLEANUP(output_close) struct output trial = { 0 };
	CLEANUP(file_close) int fd = -1;
	struct stat status;

	TRY(overwrite_check(path, FILE_OTHER, command));
	if (!strcmp(path, "-"))
		return NULL;
	if (lstat(path, &status))
		return output_open_beside(&trial, path, 0);
	/* Opening a FIFO or a device would have effects. */
	return !stat(path, &status) && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
		       ? file_open_output(path, O_WRONLY, &fd)
		       : NULL;
}

/* `name` is for messages. `earlier` describes the file at `path`, or is NULL. */
static struct error *replace(const char *path, const char *name, const struct stat *earlier,
			     const struct buffer *contents)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open_beside(&output, path, earlier ? S_IRUSR | S_IWUSR : DEFFILEMODE));
	if (earlier && fchown(output.fd, earlier->st_uid, earlier->st_gid))
		return error_system(EPERM, "cannot give %s its owner", name);
	if (earlier)
		fchmod(output.fd, earlier->st_mode & ACCESSPERMS);
	TRY(file_write(output.fd, name, contents->bytes, contents->size));
	/* A network file system reports a failed write only when a descriptor is closed. */
	if (close(dup(output.fd)) && errno != EINTR)
		return error_system(errno, "cannot write %s", name);
	TRY(output_link(&output));
	if (rename(output.path, path))
		return error_system(errno, "cannot write %s", name);
	output.is_kept = true;
	return NULL;
}

/* Another user's file, one in a folder that is closed to this user, or one that is a mount point. */
static bool forbids_replacing(int errnum)
{
	return errnum == EPERM || errnum == EACCES || errnum == EROFS || errnum == EBUSY;
}

/* Room is reserved first, so that a full disk still leaves the earlier contents. */
static struct error *write_over(int fd, const char *path, const struct buffer *contents)
{
	if (contents->size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)contents->size) &&
	    errno != EOPNOTSUPP)
		return error_system(errno, "cannot write %s", path);
	TRY(file_write(fd, path, contents->bytes, contents->size));
	return ftruncate(fd, (off_t)contents->size) ? error_system(errno, "cannot write %s", path) : NULL;
}

static struct error *replace_existing(const char *path, const struct buffer *contents)
{
	CLEANUP(file_close) int fd = -1;
	char link[FILE_DESCRIPTOR_PATH_SIZE], real[PATH_MAX];
	struct stat status;

	TRY(file_open_output(path, O_WRONLY, &fd));
	if (fstat(fd, &status) || !realpath(file_descriptor_path(fd, link), real))
		return write_over(fd, path, contents);

	struct error *error = replace(real, path, &status, contents);

	if (!error || !forbids_replacing(error->errnum))
		return error;
	error_destroy(error);
	return write_over(fd, path, contents);
}

struct error *output_save(const char *path, struct buffer *contents)
{
	CLEANUP(file_close) int fd = -1;

	TRY_ALLOC(!contents->failed);
	if (!strcmp(path, "-"))
		return buffer_flush(contents, STDOUT_FILENO);
	/* The command that was run may have made the file. */
	TRY(overwrite_check(path, FILE_OTHER, NULL));
	if (output_is_replaceable(path))
		return access(path, F_OK) ? replace(path, path, NULL, contents)
					  : replace_existing(path, contents);
	TRY(file_open_output(path, O_WRONLY | O_CREAT | O_TRUNC, &fd));
	return file_write(fd, path, contents->bytes, contents->size);
}
