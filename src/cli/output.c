#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/overwrite.h"
#include "record/output.h"

/* Whoever shares that descriptor would go on writing to a file without a name. */
static bool is_open_as(int fd, const struct stat *status)
{
	struct stat opened;

	return !fstat(fd, &opened) && file_is_same(&opened, status);
}

bool output_is_replaceable(const char *path)
{
	struct stat status;

	if (!strcmp(path, "-") || output_names_descriptor(path))
		return false;
	return lstat(path, &status) ||
	       (!stat(path, &status) && S_ISREG(status.st_mode) && !is_open_as(STDOUT_FILENO, &status) &&
		!is_open_as(STDERR_FILENO, &status));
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

static struct error *drain(const struct output_source *source, struct stream *stream)
{
	stream->pack = source->pack;
	TRY(source->write(source->context, stream));
	return stream_flush(stream);
}

static struct error *write_to(int fd, const char *name, const struct output_source *source)
{
	CLEANUP(stream_free) struct stream stream = { fd, name };

	return drain(source, &stream);
}

/* `earlier` describes the file at `path`, or is NULL. */
static struct error *replace(const char *path, const struct stat *earlier, const struct output_source *source)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open_beside(&output, path, earlier ? S_IRUSR | S_IWUSR : DEFFILEMODE));
	if (earlier && fchown(output.fd, earlier->st_uid, earlier->st_gid))
		return error_system(EPERM, "cannot give %s its owner", path);
	if (earlier)
		fchmod(output.fd, earlier->st_mode & ACCESSPERMS);
	TRY(write_to(output.fd, path, source));
	/* A network file system reports a failed write only when a descriptor is closed. */
	if (close(dup(output.fd)) && errno != EINTR)
		return error_system(errno, "cannot write %s", path);
	TRY(output_link(&output));
	if (rename(output.path, path))
		return error_system(errno, "cannot write %s", path);
	output.is_kept = true;
	return NULL;
}

/* Another user's file, one in a directory that is closed to this user, or one that is a mount point. */
static bool forbids_replacing(int errnum)
{
	return errnum == EPERM || errnum == EACCES || errnum == EROFS || errnum == EBUSY;
}

/* Room is reserved first, so that a full disk still leaves the earlier contents. */
static struct error *write_over(int fd, const char *path, const struct output_source *source)
{
	CLEANUP(stream_free) struct stream whole = { -1 };
	const struct buffer *contents = &whole.ready;

	TRY(drain(source, &whole));
	if (contents->size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)contents->size) &&
	    errno != EOPNOTSUPP)
		return error_system(errno, "cannot write %s", path);
	TRY(file_write(fd, path, contents->bytes, contents->size));
	return ftruncate(fd, (off_t)contents->size) ? error_system(errno, "cannot write %s", path) : NULL;
}

/*
 * Sets `place` to a path of the open file that leads through a descriptor of its directory, and returns that,
 * or
 * -1. The directory's owner can rename the file and swap the directory, but so cannot send the new file
 * elsewhere.
 */
static int pin_place(int fd, const struct stat *status, struct buffer *place)
{
	char link[FILE_DESCRIPTOR_PATH_SIZE], real[PATH_MAX];
	struct stat found;

	if (!realpath(file_descriptor_path(fd, link), real))
		return -1;

	const char *name = path_last_part(real);

	buffer_printf(place, "%.*s", (int)(name - real), real);

	int directory = open(buffer_text(place), O_PATH | O_DIRECTORY | O_CLOEXEC);

	place->size = 0;
	buffer_printf(place, "%s/%s", file_descriptor_path(directory, link), name);
	if (place->failed || lstat(buffer_text(place), &found) || !file_is_same(&found, status))
		file_close(&directory);
	return directory;
}

static struct error *replace_existing(const char *path, const struct output_source *source)
{
	CLEANUP(file_close) int fd = -1;
	CLEANUP(buffer_free) struct buffer place = { 0 };
	struct stat status;

	TRY(file_open_output(path, O_WRONLY, &fd));

	CLEANUP(file_close) int directory = fstat(fd, &status) ? -1 : pin_place(fd, &status, &place);

	if (directory < 0)
		return write_over(fd, path, source);

	struct error *error = replace(buffer_text(&place), &status, source);

	if (!error || error->kind == ERROR_NO_MEMORY || !error->errnum)
		return error;

	int errnum = error->errnum;

	error_destroy(error);
	return forbids_replacing(errnum) ? write_over(fd, path, source)
					 : error_system(errnum, "cannot write %s", path);
}

struct error *output_stream(const char *path, const struct output_source *source)
{
	CLEANUP(file_close) int fd = -1;

	if (!strcmp(path, "-"))
		return write_to(STDOUT_FILENO, "the output", source);
	/* The command that was run may have made the file. */
	TRY(overwrite_check(path, FILE_OTHER, NULL));
	if (output_is_replaceable(path))
		return access(path, F_OK) ? replace(path, NULL, source) : replace_existing(path, source);
	TRY(file_open_output(path, O_WRONLY | O_CREAT | O_TRUNC, &fd));
	return write_to(fd, path, source);
}

static struct error *copy_contents(void *context, struct stream *stream)
{
	const struct buffer *contents = context;

	buffer_append(&stream->buffer, contents->bytes, contents->size);
	return NULL;
}

struct error *output_save(const char *path, struct buffer *contents)
{
	TRY_ALLOC(!contents->failed);
	return output_stream(path, &(struct output_source){ copy_contents, contents });
}
